#include "record/state/unrecognised.h"

#include "record/host/locks.h"
#include "support/clock.h"

static struct mutex lock = MUTEX_INIT(RANK_LEAF);
static _Atomic(const char *) latest;
static const struct context *only_context; /* NULL for several, which no one call waits for */
static uint64_t latest_ns;

void unrecognised_note(const char *call, const struct context *context)
{
    HOLD(&lock);
    only_context = !latest || only_context == context ? context : NULL;
    latest = call;
    latest_ns = clock_now();
}

void unrecognised_finished(const struct context *context, uint64_t entered_ns)
{
    if (!latest)
        return;
    HOLD(&lock);
    if (context && context == only_context && entered_ns > latest_ns)
        latest = NULL;
}

const char *unrecognised_call(void)
{
    return latest;
}
