#include "stream.h"

#include "capture.h"
#include "context.h"

#include <pthread.h>
#include <stdlib.h>

struct own_stream {
    CUstream stream;
    uint32_t id;
};

static struct list spare_streams;
static uint32_t last_id = 6; /* CUPTI numbers a process's first legacy stream 7 */
static pthread_key_t own_streams_key;

CUstream stream_create(CUcontext context, unsigned flags)
{
    CUstream stream = list_reuse(&spare_streams, sizeof(*stream));
    *stream = (struct CUstream_st){.id = ++last_id, .context = context, .flags = flags};
    list_add(&context->streams, stream);
    announce_resource(CUPTI_CBID_RESOURCE_STREAM_CREATED, context, stream, NULL);
    return stream;
}

void stream_destroy(CUstream stream)
{
    CUcontext context = stream->context;
    announce_resource(CUPTI_CBID_RESOURCE_STREAM_DESTROY_STARTING, context, stream, NULL);
    stream_append_join(stream, context->orphans);
    task_assign(&context->orphans, stream->tail);
    task_drop(&stream->tail);
    task_drop(&stream->last_kernel);
    list_deinit(&stream->captured_tail);
    list_remove(&context->streams, stream);
    stream->id = 0;
    list_add(&spare_streams, stream);
}

static void destroy_own_streams(void *argument)
{
    struct list *streams = argument;
    driver_lock();
    list_for_each(struct own_stream, own, streams) {
        if (own->stream->id == own->id)
            stream_destroy(own->stream);
        free(own);
    }
    driver_unlock();
    list_deinit(streams);
}

__attribute__((constructor)) static void create_own_streams_key(void)
{
    pthread_key_create(&own_streams_key, destroy_own_streams);
}

static CUstream per_thread_stream(CUcontext context)
{
    static __thread struct list streams;
    list_for_each(struct own_stream, own, &streams) {
        if (own->stream->id == own->id && own->stream->context == context)
            return own->stream;
    }
    struct own_stream *own = allocate_zeroed(sizeof(*own));
    own->stream = stream_create(context, CU_STREAM_DEFAULT);
    own->id = own->stream->id;
    list_add(&streams, own);
    pthread_setspecific(own_streams_key, &streams);
    return own->stream;
}

static CUresult look_up(CUstream *stream, CUcontext context, bool per_thread)
{
    if (*stream && *stream != CU_STREAM_LEGACY && *stream != CU_STREAM_PER_THREAD)
        return (*stream)->id ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
    REQUIRE(context, CUDA_ERROR_INVALID_CONTEXT);
    REQUIRE(context->id, CUDA_ERROR_CONTEXT_IS_DESTROYED);
    bool is_own = *stream == CU_STREAM_PER_THREAD || (!*stream && per_thread);
    *stream = is_own ? per_thread_stream(context) : context->legacy;
    return CUDA_SUCCESS;
}

uint32_t fake_stream_id(CUcontext context, CUstream stream, bool per_thread)
{
    driver_lock();
    bool found = !look_up(&stream, context, per_thread) && (!context || stream->context == context);
    uint32_t id = found ? stream->id : 0;
    driver_unlock();
    return id;
}

CUresult stream_resolve(CUstream *stream)
{
    TRY(look_up(stream, context_current(), this_call->per_thread));
    return context_status((*stream)->context);
}

CUresult stream_resolve_for_work(CUstream *stream)
{
    TRY(stream_resolve(stream));
    return capture_forbid(capture_behind_legacy(*stream), CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
}

void stream_order(CUstream stream, struct task *task)
{
    CUcontext context = stream->context;
    task_follow(task, stream->tail);
    if (stream->flags & CU_STREAM_NON_BLOCKING)
        return;
    if (stream != context->legacy) {
        task_follow(task, context->legacy->tail);
        return;
    }
    list_for_each(struct CUstream_st, other, &context->streams) {
        if (other != stream && !(other->flags & CU_STREAM_NON_BLOCKING))
            task_follow(task, other->tail);
    }
}

void stream_append(CUstream stream, struct task *task)
{
    task_drop(&stream->tail);
    stream->tail = task;
    task_submit(task);
}

void stream_append_join(CUstream stream, struct task *other)
{
    struct task *join = task_create(stream, NULL);
    stream_order(stream, join);
    task_follow(join, other);
    stream_append(stream, join);
}

void stream_append_wait(CUstream stream, struct task *awaited)
{
    task_drop(&stream->last_kernel);
    struct task *wait = task_create(stream, NULL);
    if (stream == stream->context->legacy)
        stream_order(stream, wait);
    else
        task_follow(wait, stream->tail);
    task_follow(wait, awaited);
    stream_append(stream, wait);
}

CUresult stream_wait_for_room(CUstream stream)
{
    while (stream->queued >= fake_settings.queue) {
        TRY(context_status(stream->context));
        driver_pause(100 * NS_PER_US);
    }
    return CUDA_SUCCESS;
}

static void enqueue(CUstream stream, const struct action *action)
{
    CLEANUP(task_drop) struct task *task = task_create(stream, action);
    task->takes_queue_slot = true;
    stream->queued++;
    if (action->programmatic && stream->last_kernel) {
        task_accompany(task, stream->last_kernel);
        task_submit(task);
        stream_append_join(stream, task);
    } else {
        stream_order(stream, task);
        task_assign(&stream->tail, task);
        task_submit(task);
    }
    task_assign(&stream->last_kernel, action->kind == ACTION_KERNEL ? task : NULL);
}

static bool is_empty(const struct action *action)
{
    return (action->kind == ACTION_COPY || action->kind == ACTION_MEMSET) && !action->bytes;
}

CUresult stream_submit(CUstream stream, const struct action *action)
{
    TRY(stream_resolve_for_work(&stream));
    if (stream->capture)
        return capture_add(stream, action);
    if (is_empty(action))
        return CUDA_SUCCESS;
    TRY(stream_wait_for_room(stream));
    enqueue(stream, action);
    bool blocks = fake_settings.launch_blocking && action->kind == ACTION_KERNEL;
    return blocks ? task_wait(stream->tail) : CUDA_SUCCESS;
}

CUresult stream_run(CUstream stream, const struct action *action)
{
    TRY(stream_resolve(&stream));
    TRY(capture_forbid(stream->capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED));
    TRY(stream_submit(stream, action));
    return is_empty(action) ? CUDA_SUCCESS : task_wait(stream->tail);
}

DRIVER_CALL(cuStreamCreate, IN_CONTEXT, (CUstream * out, unsigned flags), out, flags)
{
    *out = stream_create(context_current(), flags);
    return CUDA_SUCCESS;
}

DRIVER_CALL(cuStreamDestroy_v2, ANY_TIME, (CUstream stream), stream)
{
    TRY(stream_resolve(&stream));
    REQUIRE(stream != stream->context->legacy && !stream->capture, CUDA_ERROR_INVALID_HANDLE);
    stream_destroy(stream);
    return CUDA_SUCCESS;
}

STREAM_CALL(cuStreamGetFlags, _ptsz, ANY_TIME, (CUstream stream, unsigned *flags), stream, flags)
{
    TRY(stream_resolve(&stream));
    *flags = stream->flags;
    return CUDA_SUCCESS;
}

STREAM_CALL(cuStreamGetCtx, _ptsz, ANY_TIME, (CUstream stream, CUcontext *out), stream, out)
{
    TRY(look_up(&stream, context_current(), this_call->per_thread));
    *out = stream->context;
    return CUDA_SUCCESS;
}

STREAM_CALL(cuStreamQuery, _ptsz, UNSAFE, (CUstream stream), stream)
{
    TRY(stream_resolve_for_work(&stream));
    TRY(capture_forbid(stream->capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED));
    return task_is_finished(stream->tail) ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}

STREAM_CALL(cuStreamSynchronize, _ptsz, UNSAFE, (CUstream stream), stream)
{
    TRY(stream_resolve_for_work(&stream));
    TRY(capture_forbid(stream->capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED));
    if (stream == stream->context->legacy)
        stream_append_join(stream, NULL);
    return task_wait(stream->tail);
}
