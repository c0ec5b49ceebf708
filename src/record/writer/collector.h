/* The thread that turns the threads' rings into batches and segments. Thread-safe. */
#ifndef GTRACE_RECORD_WRITER_COLLECTOR_H
#define GTRACE_RECORD_WRITER_COLLECTOR_H

#include "record/state/ring.h"

typedef void measurement_visitor(const struct operation *measurement);

struct collector_sources {
    /* Has the calls drained, and then visits the SAMPLE operations made before that. */
    void (*samples)(void (*drain_calls)(void), measurement_visitor *visit);
    /* Visits a HOST operation if there is one to make, and says when to call it again. */
    uint64_t (*looks)(measurement_visitor *visit);
};

bool collector_start(struct collector_sources sources);

/* Queues a last batch that says how the process ended, and stops the thread. */
void collector_stop(int status, uint64_t deadline_ns);

/* Makes the next batch due even if it has no news, to show that the process still lives. */
void collector_show_life(void);

/* Queues all that the rings hold for the disk. Gives up at the deadline. */
void collector_flush(uint64_t deadline_ns);

/* Sees to it that the ring's call of that time is in the trace. False if it is still in flight. */
bool collector_add_call(const struct ring *ring, uint64_t entered_ns);

/*
 * Adds a measurement (SPAN, RANGE, UTILIZATION, COUNTERS) at its entered_ns, bypassing the
 * rings. It may wait for a batch to be compressed, so keep it off the launch path. The label may
 * be NULL. Nothing is kept from either argument.
 */
void collector_add(const struct operation *measurement, const char *label);

#endif
