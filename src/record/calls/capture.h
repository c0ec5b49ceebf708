/* Tells work that is being captured into a graph from work that will run. Thread-safe. */
#ifndef GTRACE_RECORD_CALLS_CAPTURE_H
#define GTRACE_RECORD_CALLS_CAPTURE_H

#include <cuda.h>
#include <stdbool.h>

/* Counts open captures, so that the driver is asked only while there are some. */
void capture_note(bool begins);

/* The driver does not say which streams such a capture holds, so all count as captured. */
void capture_note_graphics(bool begins);

/* Also true for the legacy stream while a capture forbids its use. Never asks with markers off. */
bool capture_includes(CUstream stream);

#endif
