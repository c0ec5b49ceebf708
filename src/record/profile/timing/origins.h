/*
 * Where GPU work came from, kept until CUPTI reports its times. Memory is bounded by forgetting
 * the oldest. Thread-safe.
 */
#ifndef GTRACE_RECORD_PROFILE_TIMING_ORIGINS_H
#define GTRACE_RECORD_PROFILE_TIMING_ORIGINS_H

#include "record/state/ring.h"

enum {
    ORIGINS_KEPT = 128 * 1024
};

/* The call that enqueued some work. It holds references to its site and label. */
struct origin {
    struct operation_shape shape;
    struct site *site;
    struct label *label;     /* the NVTX range that it was made in */
    const struct ring *ring; /* that has its record */
    uint64_t entered_ns;
    uint64_t launch;
    uint64_t measured_ns; /* how long it ran, if counters measured it: CUPTI does not time those */
    uint64_t measured_end_ns; /* when the measurement was over */
    uint32_t correlation;
};

void origin_release(struct origin *origin);

/* Takes references of its own. */
void origins_add(const struct origin *origin);

/* The latest call with this correlation id, which wraps. The caller releases the origin. */
bool origins_find(uint32_t correlation, struct origin *origin);

/* Takes a reference of its own. */
void origins_add_node(uint64_t node_id, struct site *site);

/* Where a graph node was captured, with a reference for the caller, or NULL. */
struct site *origins_find_node(uint64_t node_id);

#endif
