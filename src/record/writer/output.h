/*
 * The trace file. Blocks are encoded and compressed by the caller's thread and written by a
 * thread of its own, so a stalled disk holds up nobody. Thread-safe.
 */
#ifndef GTRACE_RECORD_WRITER_OUTPUT_H
#define GTRACE_RECORD_WRITER_OUTPUT_H

#include "trace/batch.h"

/* Claims a file name and writes the process block. After a failure and its notice, blocks are
 * dropped. */
void output_start(void);

/* The trace's absolute path, or NULL when there is no trace. */
const char *output_path(void);

/* Queues a batch. False if it was dropped. Its events are then counted by output_lost_events(). */
bool output_add_batch(const struct trace_batch *batch);

/* Queues an incident, ahead of any batches that are waiting. */
void output_add_incident(const struct trace_incident *incident);

/* True when the next batch should start a segment: one was lost, or trimming needs a place to cut.
 */
bool output_wants_segment(void);

/* The most that the trace may take now. UINT64_MAX for no limit. */
uint64_t output_size_limit(void);

uint64_t output_lost_events(void);

/*
 * Waits until all that was queued is written. False at the deadline, which gets a notice, or if the
 * latest incident is not in the file. Before any incident, false if the latest batch is not.
 */
bool output_wait(uint64_t deadline_ns);

/* In a forked child: lets go of the parent's file and lock. Async-signal-safe. */
void output_abandon(void);

#endif
