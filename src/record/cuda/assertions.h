/*
 * The driver prints a line to stderr for each GPU thread that fails an assert, if it prints
 * at all. This reads those lines on their way, and changes none. Thread-safe.
 */
#ifndef GTRACE_RECORD_CUDA_ASSERTIONS_H
#define GTRACE_RECORD_CUDA_ASSERTIONS_H

#include "trace/model.h"

/* Once, after driver_load(). */
void assertions_start(void);

/* What has been printed so far. Its strings live for ever. */
struct trace_assertion assertions_first(void);

#endif
