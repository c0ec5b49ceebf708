#include "analyze/incident/timing.h"

#include "analyze/common/names.h"
#include "trace/errors.h"

bool freeze_is_calibrated(const char *gpu_name)
{
    return name_contains_any(gpu_name, " H100| H200");
}

uint64_t incident_error_time(const struct trace_incident *incident)
{
    uint64_t recovery_ns = incident->recovery_ns;
    return recovery_ns && recovery_ns < incident->time_ns ? recovery_ns : incident->time_ns;
}

uint64_t incident_assert_time(const struct trace_incident *incident)
{
    return incident->error == ERROR_ASSERT && incident->printed_ns ? incident->printed_ns
                                                                   : UINT64_MAX;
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
