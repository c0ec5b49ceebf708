/* The application's threads that call CUDA, and the call that each is in. */
#ifndef GTRACE_RECORD_STATE_THREAD_H
#define GTRACE_RECORD_STATE_THREAD_H

#include "record/state/kernel.h"
#include "record/state/stream.h"

enum {
    THREAD_CACHED_STREAMS = 4
};

/* A traced call. It holds its references until the thread's next one replaces it. */
struct traced_call {
    struct operation operation;
    struct stream *stream;       /* NULL if it names none */
    struct graph_version *graph; /* of a replay */
    uint8_t *arguments;
    bool in_flight;
};

struct thread {
    /* Its owner writes these under the lock, for other threads to read. */
    pthread_mutex_t lock;
    struct traced_call latest;
    atomic_bool chose_device;

    /* For its owner alone. */
    uint32_t tid;
    char name[THREAD_NAME_SIZE];
    uint64_t named_ns;
    uint64_t next_id;
    struct context *context;
    struct stream *streams[THREAD_CACHED_STREAMS];
    size_t next_cached;
    uint8_t argument_buffers[2][MAX_ARGUMENT_BYTES];

    struct thread *next;
};

/* The calling thread's, which is freed when the thread ends. NULL when memory runs out. */
struct thread *thread_current(void);

/* Starts an operation with the thread's identity and an id. */
void thread_begin_operation(struct thread *thread, struct operation *operation, const char *call,
                            uint64_t now_ns);

/* Cached forms of context_get() and stream_get(). The thread keeps the stream's reference. */
struct context *thread_context(struct thread *thread, CUcontext handle);
struct stream *thread_stream(struct thread *thread, CUcontext context, CUstream handle);

/* Room for the next call's arguments, which no other thread is reading. */
uint8_t *thread_spare_arguments(struct thread *thread);

/* Takes over the references of the call's operation and graph. */
void thread_publish(struct thread *thread, const struct traced_call *call);

/* Ends the call in flight. The operation is the published one, with what its return added. */
void thread_finish(struct thread *thread, const struct operation *operation);

/* Visits every live thread, with its lock held. */
void thread_visit_all(void (*visit)(const struct thread *thread, void *state), void *state);

/* In a forked child, whose locks may be held for ever: ending a thread does nothing. */
void thread_abandon_all(void);

#endif
