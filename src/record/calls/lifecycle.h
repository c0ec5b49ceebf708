/* The end of a context, which takes its events, streams, code and memory with it. */
#ifndef GTRACE_RECORD_CALLS_LIFECYCLE_H
#define GTRACE_RECORD_CALLS_LIFECYCLE_H

#include "record/state/context.h"

/*
 * Before a call that may destroy the context: gives its work a moment to finish or to fault, and
 * parks the watcher, which the caller unparks afterwards. Takes NULL, and gives NULL for a context
 * that was never used.
 */
struct context *lifecycle_prepare_end(CUcontext handle);

/* Makes no CUDA call. Takes NULL, and a context that has already ended. */
void lifecycle_end_context(struct context *context);

#endif
