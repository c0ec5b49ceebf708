/*
 * The ring of calls that have returned, in one order for all threads. The collector drains it, and
 * its latest entries, with their argument bytes, are an incident's history. Thread-safe.
 */
#ifndef GTRACE_RECORD_STATE_JOURNAL_H
#define GTRACE_RECORD_STATE_JOURNAL_H

#include "record/state/exporter.h"

bool journal_start(void);

/*
 * Keeps a copy, and sets the operation's arguments_at. The arguments are its argument_bytes bytes.
 * Never waits: in a full ring the operation is counted as lost.
 */
void journal_append(struct operation *operation, const uint8_t *arguments);

void journal_count_lost(uint64_t events);

/* Sleeps until the ring needs draining, journal_wake() is called, or the deadline. */
void journal_wait(uint64_t deadline_ns);
void journal_wake(void);

/* Visits what was appended since the last drain, and gives the counts up to there. One caller only.
 */
struct trace_counts journal_drain(void (*visit)(const struct operation *operation));

/* Fills in the incident's recent calls and counts. */
void journal_export(struct exporter *exporter, struct trace_incident *incident);

/* Empty once later launches have overwritten them. */
trace_bytes journal_export_arguments(struct exporter *exporter, const struct operation *operation);

#endif
