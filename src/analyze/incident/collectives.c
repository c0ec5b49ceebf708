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

/* A communicator that does not block launches from a thread of its own. */
uint64_t collective_group_of(const struct trace_incident *incident,
                             const struct trace_operation *launch)
{
    const struct trace_dictionary *dictionary = &incident->dictionary;
    uint32_t tid =
        trace_thread(dictionary, trace_signature(dictionary, launch->signature)->thread)->tid;
    const struct trace_collective *best = NULL;
    array_for_each(communicator, &incident->communicators) {
        array_for_each(call, &communicator->calls) {
            if (!communicator->membership.communicator || call->time_ns > launch->entered_ns ||
                call->time_ns < incident->collectives_since_ns)
                continue;
            bool own = call->tid == tid, best_own = best && best->tid == tid;
            if (!best || own > best_own || (own == best_own && call->time_ns > best->time_ns))
                best = call;
        }
    }
    return best ? best->group : 0;
}
