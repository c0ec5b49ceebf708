#include "support/clock.h"

#include "support/compiler.h"

static uint64_t origin_ns;

uint64_t timespec_to_ns(struct timespec time)
{
    return (uint64_t)time.tv_sec * NS_PER_SECOND + (uint64_t)time.tv_nsec;
}

uint64_t clock_read(clockid_t id)
{
    struct timespec now = {0};
    clock_gettime(id, &now);
    return timespec_to_ns(now);
}

void clock_start(void)
{
    origin_ns = clock_read(CLOCK_MONOTONIC) - 1;
}

HOT uint64_t clock_now(void)
{
    return clock_read(CLOCK_MONOTONIC) - origin_ns;
}

struct timespec clock_deadline(clockid_t id, uint64_t time_ns)
{
    uint64_t absolute = origin_ns + time_ns;
    if (id != CLOCK_MONOTONIC)
        absolute += clock_read(id) - clock_read(CLOCK_MONOTONIC);
    return (struct timespec){.tv_sec = (time_t)(absolute / NS_PER_SECOND),
                             .tv_nsec = (long)(absolute % NS_PER_SECOND)};
}

void clock_sleep_until(uint64_t time_ns)
{
    struct timespec until = clock_deadline(CLOCK_MONOTONIC, time_ns);
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL);
}

bool clock_wait_for(bool (*condition)(void), uint64_t deadline_ns)
{
    while (!condition()) {
        uint64_t now = clock_now();
        if (now >= deadline_ns)
            return false;
        clock_sleep_until(now + 200 * NS_PER_US);
    }
    return true;
}

bool clock_wait_on(sem_t *semaphore, uint64_t deadline_ns)
{
    /* sem_clockwait would be immune to a step of the wall clock, but needs glibc 2.30. */
    struct timespec until = clock_deadline(CLOCK_REALTIME, deadline_ns);
    return sem_timedwait(semaphore, &until) == 0;
}
