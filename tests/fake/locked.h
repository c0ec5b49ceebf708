/* The doubles' locks, which stand outside the recorder's order. */
#ifndef FAKE_LOCKED_H
#define FAKE_LOCKED_H

#include "support/compiler.h"

#include <pthread.h>

static inline void unlock_at_end(pthread_mutex_t **mutex)
{
    pthread_mutex_unlock(*mutex);
}

/* Until the end of the scope. */
#define LOCKED(mutex) SCOPED(pthread_mutex_t *, unlock_at_end, (pthread_mutex_lock(mutex), (mutex)))

#endif
