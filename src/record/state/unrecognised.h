/* Work that may be running and is in no queue. While there is some, no verdict is exact.
 * Thread-safe. */
#ifndef GTRACE_RECORD_STATE_UNRECOGNISED_H
#define GTRACE_RECORD_STATE_UNRECOGNISED_H

#include "record/state/context.h"

#define UNRECORDED_CALL "a call that gtrace had no memory for"

/* The name must live for ever. A NULL context stands for any. */
void unrecognised_note(const char *call, const struct context *context);

/* The context's work was done when a call entered at this time returned. */
void unrecognised_finished(const struct context *context, uint64_t entered_ns);

/* The latest such call, or NULL. */
const char *unrecognised_call(void);

#endif
