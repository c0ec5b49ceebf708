#include "record/host/own_thread.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    MAX_OWN_THREADS = 32
};

atomic_bool tracing_is_active;
__thread struct thread_locals this_thread;

int cancellation_disable(void)
{
    int state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
    return state;
}

void cancellation_restore(const int *state)
{
    pthread_setcancelstate(*state, NULL);
}

struct start {
    const char *name;
    void (*body)(void);
};

/* Of each that is running: its thread id, above the low half of its pthread_t. */
static _Atomic uint64_t running[MAX_OWN_THREADS];

bool own_thread_has_id(uint32_t id)
{
    for (size_t i = 0; i < MAX_OWN_THREADS; i++) {
        uint64_t ids = running[i];
        if (ids && (ids >> 32 == id || (uint32_t)ids == id))
            return true;
    }
    return false;
}

static _Atomic uint64_t *list_thread(void)
{
    uint64_t ids = (uint64_t)syscall(SYS_gettid) << 32 | (uint32_t)pthread_self();
    for (size_t i = 0; i < MAX_OWN_THREADS; i++) {
        if (atomic_compare_exchange_strong(&running[i], &(uint64_t){0}, ids))
            return &running[i];
    }
    return NULL;
}

static void *run(void *argument)
{
    struct start start = *(struct start *)argument;
    free(argument);
    this_thread.inside_gtrace = true;
    pthread_setname_np(pthread_self(), start.name);
    _Atomic uint64_t *entry = list_thread();
    start.body();
    if (entry)
        *entry = 0;
    return NULL;
}

bool own_thread_start(pthread_t *thread, const char *name, void (*body)(void))
{
    struct start *start = malloc(sizeof(*start));
    if (!start)
        return false;
    *start = (struct start){name, body};

    /* The mask is inherited, so the thread never has a moment in which it could take a signal. */
    sigset_t all, previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    bool started = pthread_create(thread, NULL, run, start) == 0;
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    if (!started)
        free(start);
    return started;
}

bool own_thread_start_detached(const char *name, void (*body)(void))
{
    pthread_t thread;
    return own_thread_start(&thread, name, body) && pthread_detach(thread) == 0;
}
