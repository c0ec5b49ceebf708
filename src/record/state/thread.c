#include "record/state/thread.h"

#include "support/clock.h"

#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static pthread_once_t key_once = PTHREAD_ONCE_INIT;
static pthread_key_t key;
static atomic_bool abandoned;
static struct thread *_Atomic threads;

struct thread *thread_list(void)
{
    return threads;
}

static void end_thread(void *argument)
{
    struct thread *thread = argument;
    this_thread.thread = NULL;
    if (abandoned)
        return;
    /* It was cancelled inside a call, and the collector must not wait for the return. */
    if (thread->latest && operation_state(thread->latest) == OPERATION_IN_FLIGHT)
        operation_end(thread->latest, OPERATION_VOID);
    thread->call = (struct call_frame){0};
    thread->latest = NULL;
    thread->chose_device = false;
    thread->context = NULL;
    for (size_t i = 0; i < THREAD_CACHED_STREAMS; i++) {
        stream_release(thread->streams[i]);
        thread->streams[i] = NULL;
    }
    stream_forget_thread(thread->tid);
    thread->in_use = false;
}

static void create_key(void)
{
    if (pthread_key_create(&key, end_thread) != 0)
        abandoned = true;
}

static struct thread *take_thread(void)
{
    for (struct thread *thread = threads; thread; thread = thread->next) {
        if (!thread->in_use && !atomic_exchange(&thread->in_use, true))
            return thread;
    }
    /* Mapped, so that it is aligned, and the cache takes memory only where it is used. */
    struct thread *thread =
        mmap(NULL, sizeof(*thread), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (thread == MAP_FAILED)
        return NULL;
    thread->in_use = true;
    thread->next = threads;
    while (!atomic_compare_exchange_weak(&threads, &thread->next, thread))
        continue;
    return thread;
}

COLD struct thread *thread_begin(void)
{
    pthread_once(&key_once, create_key);
    struct thread *thread = abandoned ? NULL : take_thread();
    if (!thread)
        return NULL;
    thread->tid = (uint32_t)syscall(SYS_gettid);
    thread_read_name(thread, clock_now());
    pthread_setspecific(key, thread);
    return this_thread.thread = thread;
}

COLD void thread_read_name(struct thread *thread, uint64_t now_ns)
{
    memset(thread->name, 0, sizeof(thread->name));
    prctl(PR_GET_NAME, thread->name);
    thread->named_ns = now_ns;
}

COLD struct context *thread_find_context(struct thread *thread, CUcontext handle)
{
    NO_CANCELLATION();
    thread->context = context_get(handle);
    if (thread->context && thread->context->device)
        thread->chose_device = true;
    return thread->context;
}

COLD struct stream *thread_find_stream(struct thread *thread, CUcontext context, CUstream handle)
{
    NO_CANCELLATION();
    if (!thread_context(thread, context))
        return NULL;
    struct stream **slot = &thread->streams[thread->next_cached++ % THREAD_CACHED_STREAMS];
    stream_release(*slot);
    return *slot = stream_get(thread->context, handle, thread->tid);
}

void thread_abandon_all(void)
{
    abandoned = true;
}
