/* Puts a mark behind an operation that was just enqueued. Thread-safe. */
#ifndef GTRACE_RECORD_PROGRESS_MARK_H
#define GTRACE_RECORD_PROGRESS_MARK_H

#include "record/state/stream.h"

/*
 * Marks the stream, stamps the operation's returned_ns, journals it and gives it to the watcher.
 * The result is that of gtrace's own driver calls, which may be the first to meet a sticky error.
 */
CUresult mark_operation(struct stream *stream, struct operation *operation,
                        const uint8_t *arguments, struct graph_version *graph);

/* The stream's earlier work had finished when a call entered at this time returned. */
void mark_synchronized(struct stream *stream, uint64_t entered_ns);

/* Likewise for every stream of a context. */
void mark_context_synchronized(const struct context *context, uint64_t entered_ns);

#endif
