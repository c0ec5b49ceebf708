#include "record/host/own_thread.h"

#include <signal.h>
#include <stdlib.h>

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

static void *run(void *argument)
{
    struct start start = *(struct start *)argument;
    free(argument);
    this_thread.inside_gtrace = true;
    pthread_setname_np(pthread_self(), start.name);
    start.body();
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
