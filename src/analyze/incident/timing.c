#include "analyze/incident/timing.h"

#include "analyze/common/errors.h"
#include "analyze/common/names.h"

/* The quickest recovery seen on an H100 or an H200 took 18 ms. */
#define SHORTEST_RECOVERY_NS (10 * NS_PER_MS)
#define SLOW_QUERY_MEMORY_NS (60 * NS_PER_SECOND)

bool freeze_is_calibrated(const char *gpu_name)
{
    return name_contains_any(gpu_name, " H100| H200");
}

/* After an assert the driver has nothing to recover, so a long sleep then has another cause. */
static bool slept_in_recovery(const struct trace_query *query, uint32_t error)
{
    bool can_be_held =
        query->slow_query_ns && query->began_ns - query->slow_query_ns < SLOW_QUERY_MEMORY_NS;
    return error != ERROR_ASSERT && query->off_cpu_ns + query->cpu_ns >= SHORTEST_RECOVERY_NS &&
           !can_be_held;
}

/*
 * The driver's recovery keeps a query for a long time, spinning or asleep, but only once the error
 * is there. Anything else that keeps it lets the GPU go on to other work.
 */
enum gtrace_delay incident_delay(const struct trace_incident *incident)
{
    const struct trace_query *query = &incident->query;
    if (!query->began_ns)
        return incident->delay;
    if (incident->time_ns <= query->began_ns + QUERY_SLACK_NS ||
        query->off_cpu_ns <= QUERY_SLACK_NS)
        return GTRACE_DELAY_NONE;
    if (query->stopped)
        return GTRACE_DELAY_STOPPED;
    if (!query->returned)
        return GTRACE_DELAY_HELD;
    if (query->preemptions)
        return GTRACE_DELAY_PREEMPTED;
    if (!query->sleeps)
        return GTRACE_DELAY_PAUSED;
    if (query->behind_success || query->behind_starved_thread)
        return GTRACE_DELAY_HELD;
    bool recovered = query->cpu_ns >= RECOVERY_CPU_NS || query->behind_error ||
                     slept_in_recovery(query, incident->error);
    return recovered ? GTRACE_DELAY_NONE : GTRACE_DELAY_HELD;
}

uint64_t incident_query_time(const struct trace_incident *incident)
{
    return incident->query.began_ns ? incident->query.began_ns : incident->failed_query_ns;
}

uint64_t incident_error_time(const struct trace_incident *incident)
{
    const struct trace_query *query = &incident->query;
    uint64_t began_ns = incident_query_time(incident);
    enum gtrace_delay delay = incident_delay(incident);
    if (began_ns && delay == GTRACE_DELAY_NONE)
        return began_ns;
    /* A query that only lost its CPU was late by no more than the time that it lost. */
    bool bounded = query->began_ns &&
                   (delay == GTRACE_DELAY_PAUSED || delay == GTRACE_DELAY_PREEMPTED) &&
                   !query->sleeps && query->off_cpu_ns < incident->time_ns - began_ns;
    return bounded ? began_ns + query->off_cpu_ns : incident->time_ns;
}

bool incident_is_standstill(const struct trace_incident *incident)
{
    return incident->kind == GTRACE_INCIDENT_HANG || incident->kind == GTRACE_INCIDENT_STALL;
}

bool incident_was_unwatched(const struct trace_incident *incident)
{
    return incident->unwatched_ns > incident->hang_threshold_ns / 4;
}

uint64_t stream_stalled_for(const struct trace_incident *incident,
                            const struct trace_progress *stream)
{
    uint64_t since_ns = stream->stalled_since_ns;
    return since_ns && since_ns < incident->time_ns ? incident->time_ns - since_ns : 0;
}
