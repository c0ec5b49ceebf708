/* What one graph node does. Unchanged once it is shared, and counted by reference. Thread-safe. */
#ifndef GTRACE_RECORD_STATE_GRAPH_WORK_H
#define GTRACE_RECORD_STATE_GRAPH_WORK_H

#include "record/state/graph/layout.h"
#include "record/state/operation.h"

struct graph_work {
    atomic_uint references;
    bool disabled;
    uint64_t captured_ns; /* these two as in struct trace_node */
    uint64_t capture_ns;
    struct operation operation; /* last, since its arguments follow */
};

/* These give a reference, or NULL when memory runs out. */
struct graph_work *graph_work_read(const struct graph_link *link, const struct context *context);

/* Copies of a node's work, with one thing changed. */
struct graph_work *graph_work_with_kernel(const struct graph_work *work,
                                          const CUDA_KERNEL_NODE_PARAMS *parameters);
struct graph_work *graph_work_with_copy(const struct graph_work *work, const CUDA_MEMCPY3D *copy);
struct graph_work *graph_work_with_memset(const struct graph_work *work,
                                          const CUDA_MEMSET_NODE_PARAMS *fill);
struct graph_work *graph_work_with_disabled(const struct graph_work *work, bool disabled);

/* Both take NULL. */
struct graph_work *graph_work_retain(struct graph_work *work);
void graph_work_release(struct graph_work *work);

#endif
