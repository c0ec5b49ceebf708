#include "record/stack/lock.h"

#include "support/clock.h"

#include <pthread.h>

#define TIMEOUT_NS (250 * NS_PER_MS)

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

static void take(void)
{
    pthread_mutex_lock(&mutex);
}

static void give(void)
{
    pthread_mutex_unlock(&mutex);
}

void stack_lock_start(void)
{
    pthread_atfork(take, give, give);
}

int stack_lock(void)
{
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    take();
    return cancel_state;
}

void stack_unlock(const int *cancel_state)
{
    give();
    pthread_setcancelstate(*cancel_state, NULL);
}

bool stack_lock_is_obtainable(void)
{
    struct timespec limit = clock_deadline(CLOCK_REALTIME, clock_now() + TIMEOUT_NS);
    if (pthread_mutex_timedlock(&mutex, &limit) != 0)
        return false;
    give();
    return true;
}
