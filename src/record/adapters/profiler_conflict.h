/*
 * Tells the user of a profiler that cannot work beside gtrace. CUPTI does not tell its subscriber
 * of a second one, so this looks for the other profiler's own frames. Thread-safe.
 */
#ifndef GTRACE_RECORD_ADAPTERS_PROFILER_CONFLICT_H
#define GTRACE_RECORD_ADAPTERS_PROFILER_CONFLICT_H

#include "trace/model.h"

struct profiler {
    const char *name;
    const char *file; /* parts of the path and the name of a function of its that calls CUDA */
    const char *function;
};

void profiler_conflict_check(const struct profiler *profiler,
                             const struct trace_dictionary *new_entries);

#endif
