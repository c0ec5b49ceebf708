#include "record/stack/lock.h"

#include "record/host/locks.h"
#include "support/clock.h"

#define TIMEOUT_NS (250 * NS_PER_MS)

struct mutex stack_lock = MUTEX_INIT(RANK_STACKS);

static void take(void)
{
    pthread_mutex_lock(&stack_lock.raw);
}

static void give(void)
{
    pthread_mutex_unlock(&stack_lock.raw);
}

void stack_lock_start(void)
{
    pthread_atfork(take, give, give);
}

bool stack_lock_is_obtainable(void)
{
    struct timespec limit = clock_deadline(CLOCK_REALTIME, clock_now() + TIMEOUT_NS);
    if (pthread_mutex_timedlock(&stack_lock.raw, &limit) != 0)
        return false;
    give();
    return true;
}
