#include "record/state/thread.h"

#include "record/state/graph/version.h"
#include "support/lock.h"

#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Ids are taken in blocks, so that threads do not share a counter on every call. */
enum {
    IDS_AT_ONCE = 1 << 16
};

static __thread struct thread *current;
static pthread_once_t key_once = PTHREAD_ONCE_INIT;
static pthread_key_t key;
static atomic_uint_fast64_t next_id_block = 1;
static atomic_bool abandoned;

static pthread_mutex_t threads_lock = PTHREAD_MUTEX_INITIALIZER;
static struct thread *threads;

static void release_call(struct traced_call *call)
{
    operation_release(&call->operation);
    stream_release(call->stream);
    graph_version_release(call->graph);
}

static void unlink_thread(struct thread *thread)
{
    HOLD(&threads_lock);
    struct thread **link = &threads;
    while (*link != thread)
        link = &(*link)->next;
    *link = thread->next;
}

static void end_thread(void *argument)
{
    struct thread *thread = argument;
    current = NULL;
    if (abandoned)
        return;
    unlink_thread(thread);
    release_call(&thread->latest);
    for (size_t i = 0; i < THREAD_CACHED_STREAMS; i++)
        stream_release(thread->streams[i]);
    stream_forget_thread(thread->tid);
    pthread_mutex_destroy(&thread->lock);
    free(thread);
}

static void create_key(void)
{
    if (pthread_key_create(&key, end_thread) != 0)
        abandoned = true;
}

struct thread *thread_current(void)
{
    if (current)
        return current;
    pthread_once(&key_once, create_key);
    struct thread *thread = abandoned ? NULL : calloc(1, sizeof(*thread));
    if (!thread)
        return NULL;
    pthread_mutex_init(&thread->lock, NULL);
    thread->tid = (uint32_t)syscall(SYS_gettid);
    pthread_setspecific(key, thread);
    HOLD(&threads_lock);
    thread->next = threads;
    return current = threads = thread;
}

void thread_begin_operation(struct thread *thread, struct operation *operation, const char *call,
                            uint64_t now_ns)
{
    if (!thread->named_ns || now_ns - thread->named_ns > NS_PER_SECOND) {
        prctl(PR_GET_NAME, thread->name);
        thread->named_ns = now_ns;
    }
    if (thread->next_id % IDS_AT_ONCE == 0)
        thread->next_id = next_id_block++ * IDS_AT_ONCE;
    *operation = (struct operation){
        .shape = {.call = call, .tid = thread->tid},
        .id = thread->next_id++,
        .entered_ns = now_ns,
    };
    memcpy(operation->shape.thread_name, thread->name, sizeof(thread->name));
}

struct context *thread_context(struct thread *thread, CUcontext handle)
{
    if (!thread->context || thread->context->handle != handle || thread->context->ended) {
        thread->context = context_get(handle);
        if (thread->context && thread->context->device)
            thread->chose_device = true;
    }
    return thread->context;
}

struct stream *thread_stream(struct thread *thread, CUcontext context, CUstream handle)
{
    for (size_t i = 0; i < THREAD_CACHED_STREAMS; i++) {
        if (thread->streams[i] && stream_matches(thread->streams[i], context, handle))
            return thread->streams[i];
    }
    if (!thread_context(thread, context))
        return NULL;
    struct stream **slot = &thread->streams[thread->next_cached++ % THREAD_CACHED_STREAMS];
    stream_release(*slot);
    return *slot = stream_get(thread->context, handle, thread->tid);
}

uint8_t *thread_spare_arguments(struct thread *thread)
{
    return thread->argument_buffers[thread->latest.arguments == thread->argument_buffers[0]];
}

void thread_publish(struct thread *thread, const struct traced_call *call)
{
    struct traced_call previous = thread->latest;
    if (call->stream == previous.stream)
        previous.stream = NULL;
    else
        stream_retain(call->stream);
    pthread_mutex_lock(&thread->lock);
    thread->latest = *call;
    pthread_mutex_unlock(&thread->lock);
    release_call(&previous);
}

void thread_finish(struct thread *thread, const struct operation *operation)
{
    HOLD(&thread->lock);
    thread->latest.operation = *operation;
    thread->latest.in_flight = false;
}

void thread_visit_all(void (*visit)(const struct thread *thread, void *state), void *state)
{
    HOLD(&threads_lock);
    for (struct thread *thread = threads; thread; thread = thread->next) {
        HOLD(&thread->lock);
        visit(thread, state);
    }
}

void thread_abandon_all(void)
{
    abandoned = true;
}
