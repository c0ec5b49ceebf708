#include "record/state/stream.h"

#include "record/cuda/driver.h"
#include "record/host/settings.h"
#include "record/state/connections.h"
#include "support/map.h"

#include "record/host/locks.h"
#include "record/host/mode.h"
#include "record/host/own_thread.h"

#include <sched.h>
#include <stdlib.h>
#include <time.h>

enum {
    FIRST_OWN_NUMBER = 1 << 30, /* for streams that CUPTI gives no id */
    YIELDS_BEFORE_SLEEP = 32,
    LOCK_SLEEP_NS = 20000,
};

static struct rwlock lock = RWLOCK_INIT(RANK_STREAMS);
static struct map streams; /* holds a reference */
static atomic_uint next_own_number = FIRST_OWN_NUMBER;

struct stream *stream_retain(struct stream *stream)
{
    if (stream)
        atomic_fetch_add(&stream->references, 1);
    return stream;
}

void stream_release(struct stream *stream)
{
    if (!stream || atomic_fetch_sub(&stream->references, 1) > 1)
        return;
    queue_deinit(&stream->queue);
    pinned_give_back(&stream->context->pinned, stream->slot);
    pthread_spin_destroy(&stream->order_lock);
    free(stream);
}

COLD void stream_wait_for_lock(struct stream *stream)
{
    NO_CANCELLATION();
    for (unsigned tries = 0; !stream_try_lock(stream); tries++) {
        if (tries < YIELDS_BEFORE_SLEEP)
            sched_yield();
        else
            nanosleep(&(struct timespec){.tv_nsec = LOCK_SLEEP_NS}, NULL);
    }
}

/* No handle has the top bit set. */
static uint64_t key_of(const struct context *context, CUstream handle, uint32_t tid)
{
    if (!stream_is_default(handle))
        return (uintptr_t)handle;
    return 1ULL << 63 | (uint64_t)context->number << 32 | (handle == CU_STREAM_LEGACY ? 0 : tid);
}

/* A launch may name a stream of another context than the current one. */
static void ask_driver(struct stream *stream)
{
    CUcontext owner;
    if (DRIVER(cuStreamGetCtx, stream->handle, &owner) == CUDA_SUCCESS) {
        struct context *context = context_get(owner);
        stream->context = context ? context : stream->context;
    }
    unsigned flags;
    if (DRIVER(cuStreamGetFlags, stream->handle, &flags) == CUDA_SUCCESS &&
        !(flags & CU_STREAM_NON_BLOCKING))
        stream->flags = GTRACE_STREAM_BLOCKING;
}

static struct stream *create(struct context *context, CUstream handle, uint32_t tid)
{
    struct stream *stream = calloc(1, sizeof(*stream));
    if (!stream)
        return NULL;
    stream->references = 1;
    stream->context = context;
    stream->handle = handle;
    pthread_spin_init(&stream->order_lock, PTHREAD_PROCESS_PRIVATE);
    if (handle == CU_STREAM_LEGACY) {
        stream->flags = GTRACE_STREAM_LEGACY;
    } else if (handle == CU_STREAM_PER_THREAD) {
        stream->flags = GTRACE_STREAM_PER_THREAD | GTRACE_STREAM_BLOCKING;
        stream->tid = tid;
        connections_add_stream();
    } else if (mode_asks_driver()) {
        ask_driver(stream);
    }
    stream->queue.context = stream->context;

    if (CUPTI(cuptiGetStreamIdEx, stream->context->handle,
              stream_is_default(handle) ? NULL : handle, handle == CU_STREAM_PER_THREAD,
              &stream->number) != CUPTI_SUCCESS ||
        !stream->number)
        stream->number = next_own_number++;
    if (mode_marks_memory())
        stream->slot = pinned_take(&stream->context->pinned, sizeof(uint32_t));
    return stream;
}

static struct stream *find(uint64_t key)
{
    HOLD_FOR_READING(&lock);
    return stream_retain(map_get_pointer(&streams, key));
}

struct stream *stream_get(struct context *context, CUstream handle, uint32_t tid)
{
    uint64_t key = key_of(context, handle, tid);
    struct stream *stream = find(key);
    if (stream)
        return stream;

    struct stream *created = create(context, handle, tid);
    HOLD_FOR_WRITING(&lock);
    stream = map_get_pointer(&streams, key);
    if (!stream && created && map_put_pointer(&streams, key, created))
        return stream_retain(created);
    stream_release(created);
    return stream_retain(stream);
}

static void forget_key(uint64_t key)
{
    struct stream *stream = map_remove(&streams, key);
    if (stream)
        stream->forgotten = true;
    stream_release(stream);
}

void stream_forget(CUstream handle)
{
    HOLD_FOR_WRITING(&lock);
    forget_key((uintptr_t)handle);
}

static void forget_matching(const struct context *context, uint32_t tid)
{
    struct arena arena CLEANUP(arena_deinit) = {0};
    ARRAY(uint64_t) keys = {0};
    HOLD_FOR_WRITING(&lock);
    map_for_each(entry, &streams) {
        const struct stream *stream = entry->pointer;
        if (context ? stream->context == context : stream->tid == tid)
            array_append(&arena, &keys, entry->key);
    }
    array_for_each(key, &keys)
        forget_key(*key);
}

void stream_forget_thread(uint32_t tid)
{
    forget_matching(NULL, tid);
}

void stream_forget_context(const struct context *context)
{
    forget_matching(context, 0);
}
