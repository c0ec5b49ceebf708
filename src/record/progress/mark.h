/* Puts a mark behind an operation that was just enqueued. Thread-safe. */
#ifndef GTRACE_RECORD_PROGRESS_MARK_H
#define GTRACE_RECORD_PROGRESS_MARK_H

#include "record/state/stream.h"

/*
 * Marks are recorded with this function, which few programs call, so that its callback can be off.
 * It differs from the usual one only for the null stream, which gtrace never names.
 */
#define MARK_FUNCTION "cuEventRecordWithFlags_ptsz"

/*
 * Marks the stream, stamps the record's returned_ns and gives it to the watcher, with the reference
 * to the graph. The result is that of gtrace's own driver calls, which may be the first to meet a
 * sticky error.
 */
CUresult mark_operation(struct stream *stream, struct operation *record,
                        struct graph_version *graph);

/*
 * A mark is ordered with the legacy stream, or on that with all blocking streams, and a wait for an
 * event may not be. False if a mark behind this wait could hold up what would otherwise run.
 */
bool mark_suits_wait(const struct stream *stream, CUevent awaited);

/* A call that gets no mark may have put something in this stream. */
void mark_left_out(const struct stream *stream);

/* The earlier work of a stream, or a context, had finished when a call entered then returned. */
void mark_synchronized(struct stream *stream, uint64_t entered_ns);
void mark_context_synchronized(struct context *context, uint64_t entered_ns);

#endif
