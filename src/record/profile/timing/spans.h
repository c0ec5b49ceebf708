/* Joins CUPTI's records to the calls that made them, and adds them to the trace as SPAN events. */
#ifndef GTRACE_RECORD_PROFILE_TIMING_SPANS_H
#define GTRACE_RECORD_PROFILE_TIMING_SPANS_H

#include <stdbool.h>
#include <stdint.h>

/* Reads the limits that a GPU puts on occupancy. Makes CUDA calls. Thread-safe. */
void spans_note_device(uint32_t device);

/*
 * Adds all that CUPTI has delivered. Work without times counts as lost, unless `ending` says that
 * a fault or the exit kept it from finishing. One thread at a time.
 */
void spans_collect(bool ending);

#endif
