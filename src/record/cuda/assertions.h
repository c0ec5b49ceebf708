/*
 * The driver prints a line to stderr for each GPU thread that fails an assert, if it prints
 * at all. This reads those lines on their way, and changes none. Thread-safe.
 */
#ifndef GTRACE_RECORD_CUDA_ASSERTIONS_H
#define GTRACE_RECORD_CUDA_ASSERTIONS_H

#include "trace/model.h"

/*
 * Once, after driver_load(). `on_first` is called after the first line, on the driver's thread. The
 * error does not show until it has returned, and meanwhile queries still tell the truth.
 */
void assertions_start(void (*on_first)(void));

/* What has been printed so far. Its strings live for ever. */
struct trace_assertion assertions_first(void);

/* When the first line was printed, or 0. */
uint64_t assertions_time(void);

#endif
