/* The application's streams, by handle and counted by reference. Thread-safe. */
#ifndef GTRACE_RECORD_STATE_STREAM_H
#define GTRACE_RECORD_STATE_STREAM_H

#include "record/state/context.h"
#include "record/state/queue.h"

enum {
    STREAM_SPARE_EVENTS = 16
};

struct stream {
    atomic_uint references;
    atomic_bool forgotten; /* its handle may now mean another stream */
    struct context *context;
    CUstream handle; /* never null: the default streams have their special handles */
    uint32_t number;
    uint8_t flags;            /* enum gtrace_stream_flag */
    uint32_t tid;             /* the owner of a per-thread stream */
    struct pinned_range slot; /* for memory markers: the count of operations that have finished */

    /* Held from a mark to its place in the queue, so that both have one order. */
    pthread_mutex_t mark_lock;
    CUevent spare_events[STREAM_SPARE_EVENTS];
    size_t spare_count;

    struct queue queue;
    atomic_bool watched;
};

/*
 * The stream that this handle means for this thread in this context, with a reference for the
 * caller. NULL when memory runs out.
 */
struct stream *stream_get(struct context *context, CUstream handle, uint32_t tid);

/* Whether stream_get() would give this stream. */
bool stream_matches(const struct stream *stream, CUcontext context, CUstream handle);

/* Both take NULL. */
struct stream *stream_retain(struct stream *stream);
void stream_release(struct stream *stream);

/* A forgotten stream lives on until its work has finished. */
void stream_forget(CUstream handle);
void stream_forget_thread(uint32_t tid);
void stream_forget_context(const struct context *context);

#endif
