/* Summarises what a launch's pointers pointed to at the fault. */
#ifndef GTRACE_ANALYZE_VALUES_BUFFERS_H
#define GTRACE_ANALYZE_VALUES_BUFFERS_H

#include "analyze/incident/work.h"
#include "analyze/values/memory_source.h"

/*
 * Appends to the rerun's values, for each buffer of the work that can be read. Once it has read
 * `budget` bytes, it looks only at the start of each.
 */
void buffers_summarize(struct trace_rerun *rerun, const struct work *work,
                       const struct memory_source *memory, uint64_t budget, struct arena *arena);

/* How many bytes there are from the start of these values, to the end of their buffer. */
uint64_t buffer_size(const struct work *work, const struct trace_values *values);

#endif
