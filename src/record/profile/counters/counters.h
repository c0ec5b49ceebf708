/*
 * The counters tier: measures chosen launches, one at a time in each context. While it does, other
 * threads wait to enqueue work there, since memory is put back between the runs of the kernel.
 * Thread-safe.
 */
#ifndef GTRACE_RECORD_PROFILE_COUNTERS_COUNTERS_H
#define GTRACE_RECORD_PROFILE_COUNTERS_COUNTERS_H

#include "record/profile/refusal.h"
#include "record/state/operation.h"

#include <cuda.h>

/* The tier ends at its first refusal, and calls `refused` on the thread that met it. */
void counters_start(void (*refused)(const struct refusal *refusal));

/* Measures no more. A context's counters are given up at its next call. */
void counters_stop(void);

/* Nothing is measured while a stream capture is open: waiting for the context would break it. */
void counters_note_capture(bool begun);

/* Gives up the counters of a context that may be about to go. */
void counters_context_end(CUcontext context);

/* Before each call that enqueues work. A launch may be measured only if it is `profiled`. */
void counters_enter(const struct operation *operation, CUcontext context, bool profiled);

/*
 * After that call. Returns whether the launch ran to its end under the profiler, which leaves its
 * context idle. If it could be measured, adds a COUNTERS event and sets duration_ns.
 */
bool counters_leave(const struct operation *operation, bool succeeded, uint64_t *duration_ns);

#endif
