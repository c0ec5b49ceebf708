/* Summarises what a launch's pointers pointed to at the fault. */
#ifndef GTRACE_ANALYZE_VALUES_BUFFERS_H
#define GTRACE_ANALYZE_VALUES_BUFFERS_H

#include "analyze/incident/work.h"

struct saved_memory {
    /* The bytes at an address, and in `size` how many follow without a gap. NULL if none. */
    const uint8_t *(*find)(const void *context, uint64_t address, uint64_t *size);
    const void *context;
};

/* Appends to the rerun's values, for each buffer of the work that was saved. */
void buffers_summarize(struct trace_rerun *rerun, const struct work *work,
                       const struct saved_memory *memory, struct arena *arena);

#endif
