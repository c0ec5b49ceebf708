/* The work that led to a failed kernel, in order, with the buffers that each was given. Pure. */
#ifndef GTRACE_ANALYZE_FLOW_DATAFLOW_H
#define GTRACE_ANALYZE_FLOW_DATAFLOW_H

#include "analyze/incident/work.h"

#define FLOW_NONE UINT32_MAX /* in place of a buffer's or a work's number */

/* One life of a tensor, or an allocation that the program uses whole. */
struct flow_buffer {
    uint64_t address;
    uint64_t size;
    const struct trace_tensor *tensor; /* NULL for an allocation */
    uint32_t element;                  /* enum gtrace_element */
    uint32_t site;
    uint64_t time_ns; /* of its birth */
    uint32_t first_use;
    uint32_t last_use;
    uint32_t last_opaque_copy; /* into it, or FLOW_NONE. What it held before that is gone */
    bool is_seen_from_birth;   /* no work that was given it is missing */
    bool survived;             /* no other buffer has used its memory since */
    bool is_optimizers;        /* an optimizer's step was given it */
    bool is_left_behind;       /* work that does not matter may have changed it at the end */
};

struct flow_work {
    struct work work;
    trace_ids buffers;         /* each once. The destination of a copy or a memset comes first */
    const trace_bytes *upload; /* the first bytes that it took from the host, or NULL */
    bool is_upload;
    bool is_opaque; /* it cannot be run again, but it wrote only these buffers */
    bool matters;   /* the value that is followed may depend on it */
};

struct dataflow {
    ARRAY(struct flow_work) work; /* the last is the failed kernel */
    ARRAY(struct flow_buffer) buffers;
    uint32_t floor; /* the first work that may be run again */
    uint32_t limit; /* enum gtrace_limit: why none before it may */
};

/* False when memory runs out. The failed work must be a kernel. */
bool dataflow_build(struct dataflow *flow, const struct work *failed, struct arena *arena);

/* The failed kernel's buffer at this address, or FLOW_NONE. */
uint32_t dataflow_argument(const struct dataflow *flow, uint64_t address);

/* Finds the work that matters to a buffer of the failed kernel, or to all for FLOW_NONE. An
 * optimizer raises the floor. */
void dataflow_slice(struct dataflow *flow, uint32_t buffer, struct arena *arena);

/* Whether the line that made the buffer then launched a kernel that does not seem to be given it.
 */
bool dataflow_may_miss_writer(const struct dataflow *flow, uint32_t buffer);

/* The last work before this one that was given the buffer, or FLOW_NONE. */
uint32_t dataflow_user_before(const struct dataflow *flow, uint32_t buffer, uint32_t work);

static inline uint32_t dataflow_failed(const struct dataflow *flow)
{
    return (uint32_t)flow->work.count - 1;
}

static inline bool flow_is_kernel(const struct flow_work *work)
{
    return work->work.signature->kind == GTRACE_KIND_LAUNCH;
}

/* Whether the work is the failed kernel, from the same line. */
static inline bool dataflow_repeats_failed(const struct dataflow *flow, uint32_t work)
{
    return flow_is_kernel(&flow->work.items[work]) &&
           work_repeats(&flow->work.items[work].work,
                        &flow->work.items[dataflow_failed(flow)].work);
}

#endif
