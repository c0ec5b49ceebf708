/* Work that may be running and is in no queue. While there is some, no verdict is exact.
 * Thread-safe. */
#ifndef GTRACE_RECORD_STATE_UNRECOGNISED_H
#define GTRACE_RECORD_STATE_UNRECOGNISED_H

#include "record/state/context.h"

#define UNRECORDED_CALL "a call that gtrace had no memory for"

/*
 * The name must live for ever. The work counts until its context has been synchronised, or for a
 * NULL one until they all have.
 */
void unrecognised_note(const char *call, struct context *context);

/* For work that may start at any later time. */
void unrecognised_note_for_good(const char *call);

/* The context's work was done when a call entered at this time returned. */
void unrecognised_finished(struct context *context, uint64_t entered_ns);

void unrecognised_end_context(struct context *context);

/* One such call, or NULL. */
const char *unrecognised_call(void);

#endif
