#include "record/adapters/xla.h"

#include "record/adapters/profiler_conflict.h"

/* JAX's profiler counts the GPUs as it starts. */
static void frames_seen(const struct trace_dictionary *new_entries)
{
    static const struct profiler profiler = {"JAX's profiler", "/jax/_src/profiler.py",
                                             "start_trace"};
    profiler_conflict_check(&profiler, new_entries);
}

const struct adapter xla_adapter = {.frames_seen = frames_seen};
