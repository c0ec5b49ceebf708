/* NCCL's communicators, with the latest calls on each. Thread-safe. */
#ifndef GTRACE_RECORD_STATE_COMMUNICATORS_H
#define GTRACE_RECORD_STATE_COMMUNICATORS_H

#include "record/state/exporter.h"

/* A thread's calls that are launched together. All zeros starts a new group. */
struct collective_group {
    uint64_t number;
    bool is_inside; /* the thread is in NCCL on its account */
};

void communicators_join(const struct trace_membership *membership);

/* Sets the call's sequence, time and group, and enters the group. The name must last for ever. */
void communicators_add_call(uint64_t communicator, const struct trace_collective *call,
                            struct site *site, struct collective_group *group);

/*
 * A captured call is made each time that its graph is replayed, and not when it is captured. Until
 * then it has a holder, which is any address: its thread's group, the context that is capturing,
 * the graph, and at last the executable graph.
 */
void communicators_put_off(const void *holder, uint64_t communicator,
                           const struct trace_collective *call, struct site *site);
void communicators_copy(const void *from, const void *to);
void communicators_drop(const void *holder);

/* Counts the holder's calls as one group that this thread made at this time. */
void communicators_count(const void *holder, uint32_t tid, uint64_t time_ns);

/* NCCL holds a thread until its peers come, the first time that it connects to them. */
void communicators_enter(struct collective_group *group);
void communicators_leave(struct collective_group *group);

/* The first of the largest communicators, which is probably the whole job. All zeros if none. */
struct trace_membership communicators_world(void);

/* Changes with every call, and when one has held its thread for long. */
uint64_t communicators_revision(void);

/* With the latest call of each sequence. Gives how many those are. */
size_t communicators_export_latest(struct exporter *exporter, trace_communicators *exported,
                                   struct arena *arena);

/* The same, and the calls before them. */
void communicators_export(struct exporter *exporter, struct trace_incident *incident);

#endif
