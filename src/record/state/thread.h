/* The application's threads that call CUDA. */
#ifndef GTRACE_RECORD_STATE_THREAD_H
#define GTRACE_RECORD_STATE_THREAD_H

#include "record/host/own_thread.h"
#include "record/state/signature_cache.h"
#include "record/state/stream.h"

#include <string.h>

enum {
    THREAD_CACHED_STREAMS = 4
};

/* A call between its entry and its exit. src/record/calls/ fills it in. */
struct call_frame {
    const struct catalogue_entry *entry; /* NULL between calls */
    uint32_t correlation;
    bool succeeded; /* at the exit */
    bool observed;  /* by the observer */
    uint64_t entered_ns;
    struct operation *record;    /* NULL unless the call is traced */
    const struct api_call *data; /* of the callback now running */
    const void *parameters;

    struct operation_shape shape;
    uint32_t flags_at_entry;
    TRACE_VALUES;
    CUstream stream_handle; /* as the application gave it, and from the lookup on never NULL */
    CUfunction function;    /* of a launch, with its parameters in one of the driver's two ways */
    void **kernel_parameters;
    void **kernel_extra;
    struct context *context;     /* may be NULL */
    struct stream *stream;       /* NULL if it names none */
    struct graph_version *graph; /* of a replay, with a reference */
    struct context *ending;      /* the context that the call may destroy */
    uint32_t loaded_code;        /* the number of the cubin that this thread loaded last */
    uint64_t captured_launch_ns; /* when it last launched into a capture */
};

/* Never freed. When its thread ends, the next new one takes it over. */
struct thread {
    /* For its owner alone. */
    struct call_frame call;
    uint32_t tid;
    char name[THREAD_NAME_SIZE];
    uint64_t named_ns;
    struct context *context;
    struct stream *streams[THREAD_CACHED_STREAMS];
    size_t next_cached;

    /* Others may read these. */
    struct ring ring;
    struct operation
        *_Atomic latest; /* its call in flight, or else its last. Read it with history_lock held */
    atomic_bool chose_device;
    atomic_bool in_use;
    struct thread *next;

    struct operation unrecorded; /* stands in for a record when the ring has no room */
    alignas(CACHE_LINE) struct signature_cache signatures;
};

/* All that there have been, linked by `next`. Takes no lock. */
struct thread *thread_list(void);

struct thread *thread_begin(void);

/* The calling thread's. NULL when memory runs out. */
static inline struct thread *thread_current(const struct thread_locals *self)
{
    return self->thread ? self->thread : thread_begin();
}

void thread_read_name(struct thread *thread, uint64_t now_ns);

/* A shape with nothing but the call and the thread. */
static inline void thread_begin_shape(struct thread *thread, struct operation_shape *shape,
                                      const char *call, uint64_t now_ns)
{
    if (UNLIKELY(now_ns - thread->named_ns > NS_PER_SECOND))
        thread_read_name(thread, now_ns);
    *shape = (struct operation_shape){.call = call, .tid = thread->tid};
    memcpy(shape->thread_name, thread->name, sizeof(thread->name));
}

/* Cached forms of context_get() and stream_get(). The thread keeps the stream's reference. */
struct context *thread_find_context(struct thread *thread, CUcontext handle);
struct stream *thread_find_stream(struct thread *thread, CUcontext context, CUstream handle);

static inline struct context *thread_context(struct thread *thread, CUcontext handle)
{
    struct context *context = thread->context;
    return context && context->handle == handle && !context->ended
               ? context
               : thread_find_context(thread, handle);
}

static inline struct stream *thread_stream(struct thread *thread, CUcontext context,
                                           CUstream handle)
{
    for (size_t i = 0; i < THREAD_CACHED_STREAMS; i++) {
        if (thread->streams[i] && stream_matches(thread->streams[i], context, handle))
            return thread->streams[i];
    }
    return thread_find_stream(thread, context, handle);
}

/* In a forked child, whose locks may be held for ever: ending a thread does nothing. */
void thread_abandon_all(void);

#endif
