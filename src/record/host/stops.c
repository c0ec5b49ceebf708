#include "record/host/stops.h"

#include "record/host/own_thread.h"
#include "support/clock.h"

#include <unistd.h>

static _Atomic clockid_t sleeper_clock;

static void sleep_for_ever(void)
{
    for (;;)
        pause();
}

bool stops_start(void)
{
    pthread_t thread;
    clockid_t id;
    if (!own_thread_start(&thread, "gtrace-stops", sleep_for_ever) ||
        pthread_getcpuclockid(thread, &id) != 0)
        return false;
    sleeper_clock = id;
    return pthread_detach(thread) == 0;
}

uint64_t stops_stamp(void)
{
    return clock_read(sleeper_clock);
}
