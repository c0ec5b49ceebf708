/* The traces of earlier runs: which are worth keeping, and how much of them. Thread-safe. */
#ifndef GTRACE_RECORD_WRITER_EARLIER_H
#define GTRACE_RECORD_WRITER_EARLIER_H

#include "record/writer/names.h"

/*
 * True for a fault, a hang, a crash, a stall that never ended, running out of memory and work that
 * CUDA refused; and for a trace that is too damaged to tell.
 */
bool earlier_may_hold_failure(const char *path);

/* Leaves the incident and the last two segments, which are all that the trace's report reads. */
void earlier_trim(const struct path *path);

#endif
