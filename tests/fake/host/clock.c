#include "clock.h"

#include "support/clock.h"
#include "support/compiler.h"
#include "symbols/imports.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define NO_LIMIT UINT64_MAX
#define POLL_NS (50 * NS_PER_US)
/* A watcher that is blocked for good, behind a crashed thread, must not stop time for good. */
#define LONGEST_STANDSTILL_NS (5 * NS_PER_SECOND)

static _Atomic uint64_t lag_ns; /* behind the real clock */
static _Atomic uint64_t limit_ns = NO_LIMIT;
static _Atomic uint64_t latest_ns;

static atomic_int unnamed_threads;
static _Atomic pthread_t watcher; /* 0 before it starts and after it ends */
static pthread_cond_t *_Atomic watcher_idle_on;
static _Atomic uint64_t watcher_sleeps;

static _Atomic pthread_t collector; /* 0 before it starts */
static sem_t *_Atomic collector_woken_by;
static _Atomic uint64_t collector_waits;

static struct timespec timespec_of(uint64_t ns)
{
    return (struct timespec){(time_t)(ns / NS_PER_SECOND), (long)(ns % NS_PER_SECOND)};
}

static uint64_t real_now(void)
{
    return clock_read(CLOCK_MONOTONIC);
}

/* Lock-free, since signal handlers read it. The limit is read first, as it is written last. */
uint64_t fake_now(void)
{
    uint64_t real_ns = real_now(), limit = limit_ns, now = real_ns - lag_ns;
    if (now > limit)
        now = now - limit > LONGEST_STANDSTILL_NS ? now - LONGEST_STANDSTILL_NS : limit;
    uint64_t latest = latest_ns, next;
    do
        next = now > latest ? now : latest + 1;
    while (!atomic_compare_exchange_weak(&latest_ns, &latest, next));
    return next;
}

static void run_until(uint64_t time_ns)
{
    uint64_t now = fake_now();
    lag_ns = real_now() - now;
    limit_ns = time_ns > now ? time_ns : now;
}

void sleep_ns(uint64_t duration_ns)
{
    struct timespec left = timespec_of(duration_ns);
    while (clock_nanosleep(CLOCK_MONOTONIC, 0, &left, &left))
        continue;
}

static void sleep_until(uint64_t time_ns)
{
    for (uint64_t now; (now = fake_now()) < time_ns;)
        sleep_ns(time_ns - now > POLL_NS ? time_ns - now : POLL_NS);
}

bool clock_is_watcher(void)
{
    return pthread_self() == watcher;
}

void clock_let_pass(void)
{
    if (clock_is_watcher())
        run_until(NO_LIMIT);
}

void clock_stop_passing(void)
{
    if (clock_is_watcher())
        run_until(0);
}

void fake_pass_time(uint64_t microseconds)
{
    sleep_until(fake_now() + microseconds * NS_PER_US);
}

void fake_step_watcher(uint64_t rounds)
{
    /* One more, for the round that may be under way. */
    uint64_t wanted = watcher_sleeps + rounds + 1;
    while (watcher && !watcher_idle_on && watcher_sleeps < wanted)
        sleep_ns(POLL_NS);
}

bool fake_watcher_is_idle(void)
{
    return !watcher || watcher_idle_on;
}

void fake_step_collector(void)
{
    if (!collector)
        abort(); /* not traced, or on the real clock */
    while (!collector_woken_by)
        sleep_ns(POLL_NS);
    /* Twice, since a round may be under way. */
    uint64_t wanted = collector_waits + 2;
    sem_post(collector_woken_by);
    sem_post(collector_woken_by);
    while (collector_waits < wanted)
        sleep_ns(POLL_NS);
}

static int read_clock(clockid_t id, struct timespec *time)
{
    if (id != CLOCK_MONOTONIC)
        return clock_gettime(id, time);
    *time = timespec_of(fake_now());
    return 0;
}

static int sleep_on_clock(clockid_t id, int flags, const struct timespec *until,
                          struct timespec *left)
{
    if (id != CLOCK_MONOTONIC || flags != TIMER_ABSTIME)
        abort(); /* not modelled */
    if (clock_is_watcher()) {
        run_until(timespec_to_ns(*until));
        watcher_sleeps++;
    }
    sleep_until(timespec_to_ns(*until));
    return 0;
}

static int wait_for_signal(pthread_cond_t *condition, pthread_mutex_t *mutex)
{
    if (clock_is_watcher()) {
        run_until(NO_LIMIT);
        watcher_idle_on = condition;
    }
    return pthread_cond_wait(condition, mutex);
}

static int send_signal(pthread_cond_t *condition)
{
    if (condition == watcher_idle_on) {
        run_until(0);
        watcher_idle_on = NULL;
    }
    return pthread_cond_signal(condition);
}

/* A deadline of the wall clock, which is decades larger, is not this clock's. */
static int wait_until(pthread_cond_t *condition, pthread_mutex_t *mutex,
                      const struct timespec *deadline)
{
    bool on_wall_clock = deadline->tv_sec > time(NULL) / 2;
    uint64_t lag = on_wall_clock ? 0 : real_now() - fake_now();
    struct timespec real = timespec_of(timespec_to_ns(*deadline) + lag);
    return pthread_cond_timedwait(condition, mutex, &real);
}

static int wait_for_post(sem_t *semaphore, const struct timespec *deadline)
{
    if (pthread_self() == collector) {
        collector_woken_by = semaphore;
        collector_waits++;
    }
    return sem_timedwait(semaphore, deadline);
}

static void lose_watcher(void)
{
    watcher = 0;
    run_until(NO_LIMIT);
}

static void watcher_ended(void *unused)
{
    lose_watcher();
}

static int start_thread(pthread_t *thread, const pthread_attr_t *attributes, void *(*body)(void *),
                        void *argument)
{
    unnamed_threads++;
    int error = pthread_create(thread, attributes, body, argument);
    unnamed_threads -= error != 0;
    return error;
}

/* Each of gtrace's threads names itself first. */
static int name_thread(pthread_t thread, const char *name)
{
    pthread_key_t key;
    if (strcmp(name, "gtrace-watch") == 0 && !pthread_key_create(&key, watcher_ended)) {
        pthread_setspecific(key, &watcher);
        watcher = thread;
        run_until(0);
    }
    if (strcmp(name, "gtrace-collect") == 0)
        collector = thread;
    unnamed_threads--;
    return pthread_setname_np(thread, name);
}

void clock_attach(void *library)
{
    pthread_atfork(NULL, NULL, lose_watcher);
    import_replace(library, "clock_gettime", read_clock);
    import_replace(library, "clock_nanosleep", sleep_on_clock);
    import_replace(library, "pthread_cond_signal", send_signal);
    import_replace(library, "pthread_cond_timedwait", wait_until);
    import_replace(library, "pthread_cond_wait", wait_for_signal);
    import_replace(library, "pthread_create", start_thread);
    import_replace(library, "pthread_setname_np", name_thread);
    import_replace(library, "sem_timedwait", wait_for_post);
}

void clock_await_threads(void)
{
    while (unnamed_threads)
        sleep_ns(POLL_NS);
}
