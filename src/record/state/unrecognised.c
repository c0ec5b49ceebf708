#include "record/state/unrecognised.h"

#include "record/host/locks.h"
#include "support/clock.h"

static struct mutex lock = MUTEX_INIT(RANK_LEAF);
static struct unrecognised_work anywhere; /* in a context that is unknown, or has ended */

void unrecognised_note(const char *call, struct context *context)
{
    HOLD(&lock);
    if (context && !context->ended)
        context->unrecognised = (struct unrecognised_work){call, clock_now()};
    else if (anywhere.time_ns != UINT64_MAX)
        anywhere = (struct unrecognised_work){call, clock_now()};
}

void unrecognised_note_for_good(const char *call)
{
    HOLD(&lock);
    anywhere = (struct unrecognised_work){call, UINT64_MAX};
}

void unrecognised_finished(struct context *context, uint64_t entered_ns)
{
    if (context)
        context->finished_ns = entered_ns;
}

static const char *unfinished(struct unrecognised_work work, const struct context *context)
{
    return work.time_ns >= context->finished_ns ? work.call : NULL;
}

/* A fault in that work would show in the GPU's other contexts. */
void unrecognised_end_context(struct context *context)
{
    mutex_lock(&lock);
    const char *call = unfinished(context->unrecognised, context);
    mutex_unlock(&lock);
    if (call)
        unrecognised_note(call, NULL);
}

const char *unrecognised_call(void)
{
    HOLD(&lock);
    const char *call = NULL;
    bool has_context = false;
    for (const struct context *context = context_list(); context && !call;
         context = context->next) {
        if (context->ended)
            continue;
        has_context = true;
        call = unfinished(context->unrecognised, context);
        call = call ? call : unfinished(anywhere, context);
    }
    return has_context ? call : anywhere.call;
}
