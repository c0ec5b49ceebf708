/*
 * The profile tiers, as the rest of the recorder sees them. Thread-safe. All are called with
 * inside_gtrace set, and the per-call ones cost next to nothing in the sampled tier.
 */
#ifndef GTRACE_RECORD_PROFILE_PROFILE_H
#define GTRACE_RECORD_PROFILE_PROFILE_H

#include "record/state/operation.h"

#include <cuda.h>

/* Once, inside cuInit, after subscribing. A tier that is refused, now or later, gives way to the
 * next. */
void profile_start(void);

/* At exit, or before CUPTI is handed over. Delivers what is left. */
void profile_stop(void);

/* After a fault is on disk: delivers the timings that survive. Gives up at the deadline. */
void profile_after_fault(uint64_t deadline_ns);

enum gtrace_tier profile_tier(void);

/* Whether this moment is in the part of the run that is profiled. */
bool profile_is_collecting(uint64_t now_ns);

/* cuProfilerStart and cuProfilerStop. */
void profile_request(bool collecting);

/* A stream capture has begun, or has ended in any way. */
void profile_capture(bool begun);

/* From the entry callbacks of the first call that uses a context, and of one that may destroy it.
 */
void profile_context_begin(CUcontext context, uint32_t number, uint32_t device);
void profile_context_end(CUcontext context);

/* Around each call that enqueues work and is not captured. Leaving comes before the mark. */
void profile_enter(const struct operation *operation, CUcontext context);
void profile_leave(const struct operation *operation, CUcontext context, uint32_t correlation,
                   bool succeeded);

/* A node of an executable graph, by cuptiGetGraphNodeId, with the site that captured it. */
void profile_note_graph_node(uint64_t node_id, struct site *site);

/* The names of gtrace's marker kernels start with this. */
#define MARKER_KERNEL_PREFIX "gtrace_mark"

#endif
