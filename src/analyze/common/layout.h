/* A tensor's type and shape. Safe on any decoded layout. */
#ifndef GTRACE_ANALYZE_COMMON_LAYOUT_H
#define GTRACE_ANALYZE_COMMON_LAYOUT_H

#include "trace/model.h"

/* The index of the element at this position in memory. It has a number for each dimension. */
void layout_index(const struct trace_layout *layout, uint64_t position,
                  uint64_t index[TRACE_MAX_DIMENSIONS]);

#endif
