/*
 * Locks that are held until the end of the scope. Each has a rank, and a thread takes them in
 * rising order. With --enable-debug, one that does not is aborted.
 */
#ifndef GTRACE_SUPPORT_LOCK_H
#define GTRACE_SUPPORT_LOCK_H

#include "support/compiler.h"

#include <pthread.h>
#include <stdbool.h>

struct mutex {
    pthread_mutex_t raw;
    unsigned rank; /* below 64 */
};

struct rwlock {
    pthread_rwlock_t raw;
    unsigned rank;
};

#define MUTEX_INIT(rank)                                                                           \
    {                                                                                              \
        PTHREAD_MUTEX_INITIALIZER, (rank)                                                          \
    }
#define RWLOCK_INIT(rank)                                                                          \
    {                                                                                              \
        PTHREAD_RWLOCK_INITIALIZER, (rank)                                                         \
    }

/* A lock that is only tried cannot deadlock, so its order is free. */
void lock_order_take(unsigned rank, bool waits);
void lock_order_give(unsigned rank);

#ifdef GTRACE_DEBUG
#define LOCK_ORDER(action, ...) lock_order_##action(__VA_ARGS__)
#else
#define LOCK_ORDER(action, ...) ((void)0)
#endif

static inline struct mutex *mutex_lock(struct mutex *mutex)
{
    LOCK_ORDER(take, mutex->rank, true);
    pthread_mutex_lock(&mutex->raw);
    return mutex;
}

static inline bool mutex_try(struct mutex *mutex)
{
    if (pthread_mutex_trylock(&mutex->raw) != 0)
        return false;
    LOCK_ORDER(take, mutex->rank, false);
    return true;
}

static inline void mutex_unlock(struct mutex *mutex)
{
    LOCK_ORDER(give, mutex->rank);
    pthread_mutex_unlock(&mutex->raw);
}

static inline void mutex_leave(struct mutex **mutex)
{
    mutex_unlock(*mutex);
}

static inline struct rwlock *rwlock_lock(struct rwlock *lock, int (*take)(pthread_rwlock_t *))
{
    LOCK_ORDER(take, lock->rank, true);
    take(&lock->raw);
    return lock;
}

static inline void rwlock_leave(struct rwlock **lock)
{
    LOCK_ORDER(give, (*lock)->rank);
    pthread_rwlock_unlock(&(*lock)->raw);
}

#define HOLD(lock) SCOPED(struct mutex *, mutex_leave, mutex_lock(lock))
#define HOLD_FOR_READING(lock)                                                                     \
    SCOPED(struct rwlock *, rwlock_leave, rwlock_lock(lock, pthread_rwlock_rdlock))
#define HOLD_FOR_WRITING(lock)                                                                     \
    SCOPED(struct rwlock *, rwlock_leave, rwlock_lock(lock, pthread_rwlock_wrlock))

#endif
