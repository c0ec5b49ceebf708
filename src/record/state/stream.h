/* The application's streams, by handle and counted by reference. Thread-safe. */
#ifndef GTRACE_RECORD_STATE_STREAM_H
#define GTRACE_RECORD_STATE_STREAM_H

#include "record/host/locks.h"
#include "record/state/context.h"
#include "record/state/queue.h"

struct stream {
    /* Held from a mark to its place in the queue, so that both have one order. */
    pthread_spinlock_t order_lock;
    bool watched;          /* under the order lock */
    atomic_bool forgotten; /* its handle may now mean another stream */
    uint8_t flags;         /* enum gtrace_stream_flag */
    struct context *context;
    CUstream handle; /* never null: the default streams have their special handles */
    uint32_t number;
    uint32_t tid;             /* the owner of a per-thread stream */
    struct pinned_range slot; /* for memory markers: the count of operations that have finished */
    struct queue queue;
    struct stream *next_watched;
    atomic_uint references;
};

static inline bool stream_try_lock(struct stream *stream)
{
    if (pthread_spin_trylock(&stream->order_lock) != 0)
        return false;
    LOCK_ORDER(take, RANK_STREAM_ORDER, false);
    return true;
}

void stream_wait_for_lock(struct stream *stream);

/* A spin lock is released with a plain store. Those who wait for it soon sleep instead of spinning.
 */
static inline void stream_lock(struct stream *stream)
{
    LOCK_ORDER(take, RANK_STREAM_ORDER, true);
    if (UNLIKELY(!stream_try_lock(stream)))
        stream_wait_for_lock(stream);
}

static inline void stream_unlock(struct stream *stream)
{
    LOCK_ORDER(give, RANK_STREAM_ORDER);
    pthread_spin_unlock(&stream->order_lock);
}

static inline bool stream_is_default(CUstream handle)
{
    return handle == CU_STREAM_LEGACY || handle == CU_STREAM_PER_THREAD;
}

/*
 * The stream that this handle means for this thread in this context, with a reference for the
 * caller. NULL when memory runs out.
 */
struct stream *stream_get(struct context *context, CUstream handle, uint32_t tid);

/* Whether stream_get() would give this stream. */
static inline bool stream_matches(const struct stream *stream, CUcontext context, CUstream handle)
{
    return stream->handle == handle && !stream->forgotten &&
           (!stream_is_default(handle) || stream->context->handle == context);
}

/* Both take NULL. */
struct stream *stream_retain(struct stream *stream);
void stream_release(struct stream *stream);

/* A forgotten stream lives on until its work has finished. */
void stream_forget(CUstream handle);
void stream_forget_thread(uint32_t tid);
void stream_forget_context(const struct context *context);

#endif
