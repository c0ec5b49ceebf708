/* The thread that turns the threads' rings into batches and segments. Thread-safe. */
#ifndef GTRACE_RECORD_WRITER_COLLECTOR_H
#define GTRACE_RECORD_WRITER_COLLECTOR_H

#include "record/state/operation.h"

/* Visits the SAMPLE operations made since its last call. */
typedef void sample_source(void (*visit)(const struct operation *sample));

bool collector_start(sample_source *samples);

/* Queues a last batch that says the process ended, and stops the thread. */
void collector_stop(uint64_t deadline_ns);

/* Queues all that the rings hold for the disk. Gives up at the deadline. */
void collector_flush(uint64_t deadline_ns);

/*
 * Adds a measurement (SPAN, RANGE, UTILIZATION, COUNTERS) at its entered_ns, bypassing the
 * rings. It may wait for a batch to be compressed, so keep it off the launch path. The label may
 * be NULL. Nothing is kept from either argument.
 */
void collector_add(const struct operation *measurement, const char *label);

#endif
