/* Samples the instruction pointers of chosen threads with a timer's signal. It needs no perf. */
#include <signal.h>
#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>
#include <time.h>
#include <ucontext.h>

enum {
    MAX_SAMPLES = 1 << 20,
    MAX_THREADS = 16,
};

uint64_t sampler_addresses[MAX_SAMPLES];
static atomic_size_t sample_count;
static timer_t timers[MAX_THREADS];
static size_t timer_count;

int sampler_start(int tid, long period_ns);
size_t sampler_stop(void);

static void take_sample(int signal, siginfo_t *info, void *context)
{
    (void)signal, (void)info;
    size_t index = sample_count++;
    if (index < MAX_SAMPLES)
        sampler_addresses[index] = (uint64_t)((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP];
}

/* The wall clock, since a thread's own clock moves only at the scheduler's tick. 0 on success. */
int sampler_start(int tid, long period_ns)
{
    struct sigaction action = {.sa_sigaction = take_sample, .sa_flags = SA_SIGINFO | SA_RESTART};
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGPROF};
    struct itimerspec every = {{0, period_ns}, {0, period_ns}};
    event._sigev_un._tid = tid;
    if (timer_count == MAX_THREADS || sigaction(SIGPROF, &action, NULL) != 0 ||
        timer_create(CLOCK_MONOTONIC, &event, &timers[timer_count]) != 0)
        return -1;
    return timer_settime(timers[timer_count++], 0, &every, NULL);
}

/* Gives how many addresses there are. The next start begins afresh. */
size_t sampler_stop(void)
{
    while (timer_count)
        timer_delete(timers[--timer_count]);
    size_t count = atomic_exchange(&sample_count, 0);
    return count < MAX_SAMPLES ? count : MAX_SAMPLES;
}
