/* gtrace's own threads, and telling its own CUDA calls from the application's. */
#ifndef GTRACE_RECORD_HOST_OWN_THREAD_H
#define GTRACE_RECORD_HOST_OWN_THREAD_H

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

/* False before callbacks are on, and once they have stopped for good. */
extern atomic_bool tracing_is_active;

/* True on gtrace's threads and inside its callbacks. Driver calls made then are not traced. */
extern __thread bool inside_gtrace;

/* Starts a joinable thread that has every signal blocked and inside_gtrace set. */
bool own_thread_start(pthread_t *thread, const char *name, void (*body)(void));

#endif
