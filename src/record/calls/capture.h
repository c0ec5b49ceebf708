/* Tells work that is being captured into a graph from work that will run. Thread-safe. */
#ifndef GTRACE_RECORD_CALLS_CAPTURE_H
#define GTRACE_RECORD_CALLS_CAPTURE_H

#include "record/state/signature.h"

/* Counts open captures, so that the driver is asked only while there are some. */
void capture_note(bool begins);

/* Keeps the call that began a stream's capture; or, given NULL, notes that it has ended. */
void capture_set_origin(CUstream stream, struct signature *call);

/*
 * The call that began the capture which an error on this thread concerns, with a reference: the
 * thread's own, or else the only one. NULL if that is in doubt. `ending` counts ended ones too.
 */
struct signature *capture_origin(uint32_t tid, bool ending);

/* The driver does not say which streams such a capture holds, so all count as captured. */
void capture_note_graphics(bool begins);

/* Also true for the legacy stream while a capture forbids its use. */
bool capture_includes(CUstream stream);

#endif
