#include "analyze/incident/collectives.h"

#include "analyze/common/names.h"
#include "trace/lookup.h"

#include <inttypes.h>

bool collective_is_send(const struct trace_collective *call)
{
    return name_starts_with(call->name, "ncclSend");
}

uint64_t collective_channel(const struct trace_collective *call)
{
    return (uint64_t)call->peer << 1 | collective_is_send(call);
}

bool work_waits_for_peers(const struct trace_dictionary *dictionary,
                          const struct trace_signature *signature)
{
    return name_waits_for_peers(trace_kernel(dictionary, signature->kernel)->name);
}

const struct trace_operation *stream_awaiting_peers(const struct trace_incident *incident,
                                                    const struct trace_progress *stream)
{
    const struct trace_dictionary *dictionary = &incident->dictionary;
    if (stream->frontier >= stream->pending.count)
        return NULL;
    const struct trace_operation *work = &stream->pending.items[stream->frontier];
    if (!work->graph)
        return work_waits_for_peers(dictionary, trace_signature(dictionary, work->signature))
                   ? work
                   : NULL;
    array_for_each(node, &incident->graphs.items[work->graph - 1].nodes) {
        if (!node->reached && !node->disabled &&
            work_waits_for_peers(dictionary, trace_signature(dictionary, node->signature)))
            return work;
    }
    return NULL;
}

bool incident_waits_for_peers(const struct trace_incident *incident)
{
    array_for_each(stream, &incident->streams) {
        if (stream_awaiting_peers(incident, stream))
            return true;
    }
    return false;
}

/* A communicator that does not block launches from a thread of its own. */
uint64_t collective_group_of(const struct trace_incident *incident,
                             const struct trace_operation *launch)
{
    const struct trace_dictionary *dictionary = &incident->dictionary;
    const struct trace_signature *work = trace_signature(dictionary, launch->signature);
    bool is_replay = work->kind == GTRACE_KIND_GRAPH_LAUNCH;
    if (!is_replay && !name_is_collective(trace_kernel(dictionary, work->kernel)->name))
        return 0;
    uint32_t tid = trace_thread(dictionary, work->thread)->tid;
    uint64_t from_ns = is_replay ? launch->entered_ns : incident->collectives_since_ns;
    const struct trace_collective *best = NULL;
    array_for_each(communicator, &incident->communicators) {
        array_for_each(call, &communicator->calls) {
            if (!communicator->membership.communicator || call->time_ns > launch->entered_ns ||
                call->time_ns < from_ns)
                continue;
            bool own = call->tid == tid, best_own = best && best->tid == tid;
            if (!best || own > best_own || (own == best_own && call->time_ns > best->time_ns))
                best = call;
        }
    }
    return best ? best->group : 0;
}
