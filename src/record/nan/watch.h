/* GTRACE_NAN: checks tensors on the GPU behind the work that was given them. Thread-safe. */
#ifndef GTRACE_RECORD_NAN_WATCH_H
#define GTRACE_RECORD_NAN_WATCH_H

#include "record/state/thread.h"

/* Sets a context up, if the watch is on and no work is unfinished. Never call it inside a launch.
 */
void watch_prepare(struct context *context);

/* The rest are only for when it is on. These two are for every call that enqueues work. */
void watch_before(const struct call_frame *frame);
void watch_after(const struct call_frame *frame);

/* The program has read back the scalar at this address, and `matters` if it was a NaN that does. */
void watch_note_read(struct context *context, uint64_t address, bool matters);

/* An assert failed in a kernel with these arguments. */
void watch_note_assert(const trace_bytes *arguments);

/* Takes the results that are in. */
void watch_settle(void);

#endif
