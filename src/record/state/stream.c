#include "record/state/stream.h"

#include "record/cuda/driver.h"
#include "record/host/settings.h"
#include "record/state/connections.h"
#include "support/lock.h"
#include "support/map.h"

#include <stdlib.h>

/* For streams that CUPTI gives no id. */
enum {
    FIRST_OWN_NUMBER = 1 << 30
};

static pthread_rwlock_t lock = PTHREAD_RWLOCK_INITIALIZER;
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
    context_return_events(stream->context, stream->spare_events, stream->spare_count);
    pinned_give_back(&stream->context->pinned, stream->slot);
    pthread_mutex_destroy(&stream->mark_lock);
    free(stream);
}

static bool is_default(CUstream handle)
{
    return handle == CU_STREAM_LEGACY || handle == CU_STREAM_PER_THREAD;
}

/* No handle has the top bit set. */
static uint64_t key_of(const struct context *context, CUstream handle, uint32_t tid)
{
    if (!is_default(handle))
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
    pthread_mutex_init(&stream->mark_lock, NULL);
    if (handle == CU_STREAM_LEGACY) {
        stream->flags = GTRACE_STREAM_LEGACY;
    } else if (handle == CU_STREAM_PER_THREAD) {
        stream->flags = GTRACE_STREAM_PER_THREAD | GTRACE_STREAM_BLOCKING;
        stream->tid = tid;
        connections_add_stream();
    } else if (settings.markers != GTRACE_MARKERS_OFF) {
        ask_driver(stream);
    }
    queue_init(&stream->queue, stream->context);

    if (CUPTI(cuptiGetStreamIdEx, stream->context->handle, is_default(handle) ? NULL : handle,
              handle == CU_STREAM_PER_THREAD, &stream->number) != CUPTI_SUCCESS ||
        !stream->number)
        stream->number = next_own_number++;
    if (settings.markers == GTRACE_MARKERS_MEMORY)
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

bool stream_matches(const struct stream *stream, CUcontext context, CUstream handle)
{
    return stream->handle == handle && !stream->forgotten &&
           (!is_default(handle) || stream->context->handle == context);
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
