/* gtrace's own threads, and telling its own CUDA calls from the application's. */
#ifndef GTRACE_RECORD_HOST_OWN_THREAD_H
#define GTRACE_RECORD_HOST_OWN_THREAD_H

#include "support/compiler.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* False before callbacks are on, and once they have stopped for good. */
extern atomic_bool tracing_is_active;

/* All that a launch needs of thread-local storage, whose address costs a call. */
struct thread_locals {
    /* True on gtrace's threads and inside its callbacks. Driver calls made then are not traced. */
    bool inside_gtrace;
    struct thread *thread;
    struct capture *capture;
    uint64_t compiled_key; /* set by an adapter: tells apart operations that share their stacks */
};

extern __thread struct thread_locals this_thread;

/* The compiler would otherwise look the address up again at each use. */
static inline struct thread_locals *thread_locals(void)
{
    struct thread_locals *locals = &this_thread;
    __asm__("" : "+r"(locals));
    return locals;
}

static inline bool gtrace_enter(void)
{
    bool was_inside = this_thread.inside_gtrace;
    this_thread.inside_gtrace = true;
    return was_inside;
}

static inline void gtrace_leave(const bool *was_inside)
{
    this_thread.inside_gtrace = *was_inside;
}

/* Keeps the scope's driver calls out of the trace, since the program did not make them. */
#define UNTRACED() SCOPED(bool, gtrace_leave, gtrace_enter())

int cancellation_disable(void);
void cancellation_restore(const int *state);

/* For a scope that may sleep or do I/O on a thread of the application. A warm launch does neither.
 */
#define NO_CANCELLATION() SCOPED(int, cancellation_restore, cancellation_disable())

static inline void errno_restore(const int *saved)
{
    errno = *saved;
}

/* For a hook that the application calls. */
#define KEEP_ERRNO() SCOPED(int, errno_restore, errno)

/* Starts a joinable thread that has every signal blocked and inside_gtrace set. */
bool own_thread_start(pthread_t *thread, const char *name, void (*body)(void));
bool own_thread_start_detached(const char *name, void (*body)(void));

/* Takes either of the ids by which CUPTI names a thread: the kernel's, or half a pthread_t. */
bool own_thread_has_id(uint32_t id);

#endif
