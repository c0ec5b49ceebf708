/* Finds a pinned buffer that the host changed while a copy from it was still queued. */
#ifndef GTRACE_ANALYZE_FLOW_REFILL_H
#define GTRACE_ANALYZE_FLOW_REFILL_H

#include "analyze/flow/dataflow.h"
#include "analyze/values/memory_source.h"

/* The latest such copy among the work that matters, or FLOW_NONE. It needs no GPU. */
uint32_t refill_find(const struct dataflow *flow, const struct memory_source *memory);

#endif
