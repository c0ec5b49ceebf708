/*
 * Driver calls that fail. A sticky error raises the fault, and holds the call until the fault is on
 * disk. Any other is recorded as an event. `launches` is the number of the latest launch.
 */
#ifndef GTRACE_RECORD_CALLS_FAILURE_H
#define GTRACE_RECORD_CALLS_FAILURE_H

#include "record/calls/call.h"

bool failure_is_sticky(CUresult result);

/* For the thread's call in flight, which has a record. */
void failure_in_traced_call(CUresult result, struct thread *thread, uint64_t launches);
void failure_in_call(CUresult result, const char *name, CUcontext context, uint64_t entered_ns,
                     uint64_t launches);

/*
 * Call once a failed call's record has ended. If a new error has cost the program work, this waits
 * briefly until that is on disk, since the program may die of it with no exit handler.
 */
void failure_save(void);

/* For a framework's own allocator, which may refuse with no driver call. The name is static. */
void failure_in_allocator(const char *name, uint32_t device, uint64_t bytes);

/* For gtrace's own call from a callback, whose error the application does not hear. */
void failure_in_own_call(CUresult result, const struct context *context);

#endif
