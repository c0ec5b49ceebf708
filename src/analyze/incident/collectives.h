/* NCCL's calls: which ones must match, and which a kernel was launched for. Thread-safe. */
#ifndef GTRACE_ANALYZE_INCIDENT_COLLECTIVES_H
#define GTRACE_ANALYZE_INCIDENT_COLLECTIVES_H

#include "trace/model.h"

/* A rank that has waited this long in a collective is held up by its peers. */
#define COLLECTIVE_LONG_WAIT_NS (5 * NS_PER_SECOND)

/* A communicator numbers its collectives together, and its sends and receives by peer. */
uint64_t collective_channel(const struct trace_collective *call);
bool collective_is_send(const struct trace_collective *call);

/* Whether it is a kernel that runs until its peers arrive. */
bool work_waits_for_peers(const struct trace_dictionary *dictionary,
                          const struct trace_signature *signature);

/* The stream's first unfinished work, if that is such a kernel or a graph that has one. Or NULL. */
const struct trace_operation *stream_awaiting_peers(const struct trace_incident *incident,
                                                    const struct trace_progress *stream);
bool incident_waits_for_peers(const struct trace_incident *incident);

/* The group of calls that this replay or launch of an NCCL kernel serves, or 0 if that is not
 * known. */
uint64_t collective_group_of(const struct trace_incident *incident,
                             const struct trace_operation *launch);

#endif
