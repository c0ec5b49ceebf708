/*
 * Finds where a Python program is while it makes no CUDA call.
 *
 * One thread leads: the one that last gave the GPU work or waited for it, or that lent its stack to
 * the worker that did. The collector looks at its stack, from outside and without the GIL. The
 * looks get rarer as the quiet goes on, and only a change is recorded, so an idle process costs
 * next to nothing.
 */
#ifndef GTRACE_RECORD_PROGRESS_QUIET_H
#define GTRACE_RECORD_PROGRESS_QUIET_H

#include "record/state/operation.h"

struct quiet {
    uint64_t since_ns; /* the end of the last call; 0 before the first, and while the lead waits */
    uint32_t lead_tid;
    const char *call; /* the lead is in this one, which prepares work: it loads a kernel, say */
    uint64_t place; /* changes with the lead's stack; 0 if that is unseen, or waits for requests */
};

/* Thread-safe. */
struct quiet quiet_find(void);

/* For the collector. Visits a HOST operation if there is news, and says when to call again. */
uint64_t quiet_look(void (*visit)(const struct operation *look));

#endif
