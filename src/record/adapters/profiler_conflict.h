/*
 * Other profilers that gtrace knows, and telling the user when one cannot work beside it. CUPTI
 * does not tell its subscriber of a second one, so this looks for the other profiler's own frames.
 * Thread-safe.
 */
#ifndef GTRACE_RECORD_ADAPTERS_PROFILER_CONFLICT_H
#define GTRACE_RECORD_ADAPTERS_PROFILER_CONFLICT_H

#include "trace/model.h"

#include <stdatomic.h>

struct profiler {
    const char *name;
    const char *library; /* how the name of the file that calls CUPTI starts */
    bool uses_dlsym;     /* to find CUPTI's functions. Otherwise it imports them */
    const char *file;    /* parts of the path and the name of a function of its that calls CUDA */
    const char *function;

    atomic_bool is_intercepted; /* what it imports of CUPTI, or looks up, now goes to gtrace */
    atomic_bool has_started;    /* through gtrace */
};

void profiler_conflict_check(const struct profiler *profiler,
                             const struct trace_dictionary *new_entries);

#endif
