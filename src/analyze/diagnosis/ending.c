#include "analyze/diagnosis/ending.h"

#include "analyze/common/names.h"
#include "analyze/incident/timing.h"
#include "support/map.h"
#include "trace/lookup.h"

#include <sys/param.h>

static bool is_from_peers(const struct trace_exception *exception)
{
    return name_starts_with_any(exception->type,
                                "DistBackendError|DistNetworkError|DistStoreError|ChildFailedError|"
                                "ProcessRaisedException|ProcessExitedException") ||
           name_contains_any(
               exception->message,
               "NCCL communicator|/gloo/transport/|ncclRemoteError|WorkNCCL(|monitoredBarrier");
}

static uint64_t time_stuck(uint64_t since_ns, uint64_t until_ns)
{
    return since_ns && until_ns > since_ns && until_ns - since_ns >= STUCK_AFTER_NS
               ? until_ns - since_ns
               : 0;
}

static void find_standstill(struct ending *ending, const struct trace_incident *incident)
{
    array_for_each(stack, &incident->stacks) {
        if (stack->leads)
            ending->lead = stack;
    }
    if (incident->kind == GTRACE_INCIDENT_QUIET || ending->is_interrupt)
        ending->quiet_ns = time_stuck(incident->quiet_since_ns, ending->time_ns);
    if (incident->kind != GTRACE_INCIDENT_STALL)
        return;
    array_for_each(stream, &incident->streams) {
        /* Streams that were moving are listed too. */
        if (stream_stalled_for(incident, stream) >= incident->hang_threshold_ns)
            ending->stalled_ns =
                MAX(ending->stalled_ns, time_stuck(stream->stalled_since_ns, ending->time_ns));
    }
}

struct ending ending_find(const struct trace_status *status, const struct trace_incident *incident)
{
    struct ending ending = {.status = status->exit_status ? status->exit_status - 1 : 0,
                            .time_ns = status->time_ns};
    if (!incident || incident->withdrawn_ns)
        return ending;
    /* An interactive Python keeps its last exception, and then exits with 0. */
    if (incident->exception.type && (!status->ended || ending.status)) {
        ending.exception = &incident->exception;
        ending.is_interrupt = name_starts_with(ending.exception->type, "KeyboardInterrupt");
        ending.is_from_peers = is_from_peers(ending.exception);
        ending.time_ns = ending.exception->time_ns;
    } else if (status->ended && incident->kind != GTRACE_INCIDENT_HANG) {
        return ending;
    } else {
        ending.time_ns = MAX(status->time_ns, incident->time_ns);
    }
    ending.incident = incident;
    find_standstill(&ending, incident);
    return ending;
}

uint32_t ending_site(const struct ending *ending)
{
    if (ending->exception)
        return ending->exception->site;
    return ending->lead ? ending->lead->site : 0;
}

/* Hosts may keep one program in different folders. */
uint64_t python_stack_key(const struct trace_dictionary *dictionary, uint32_t site)
{
    uint64_t key = 0;
    array_for_each(id, &trace_site(dictionary, site)->python) {
        const struct trace_frame *frame = trace_frame(dictionary, *id);
        key = hash_text(hash_mix(key, frame->line), name_of_file(frame->file));
    }
    return key;
}
