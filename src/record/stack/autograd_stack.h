/*
 * PyTorch runs backward passes on threads that have no Python frames. Such a thread borrows the
 * frames of the thread that waits for it in backward() or grad().
 *
 * The thread that began a pass waits until the pass ends, and a pass's id is never reused. So the
 * waiters are looked for once a pass.
 */
#ifndef GTRACE_RECORD_STACK_AUTOGRAD_STACK_H
#define GTRACE_RECORD_STACK_AUTOGRAD_STACK_H

#include "record/stack/python/interpreter.h"
#include "record/stack/site_table.h"

enum {
    MAX_LOANS = 8 /* passes that one thread can work on by turns without looking again */
};

struct loan {
    int task;
    unsigned searches; /* 0 in an empty entry */
    bool is_settled;
    struct site *site;
};

/* One borrower's loans. All zeros is empty. */
struct loans {
    struct loan entries[MAX_LOANS];
    unsigned oldest;
};

void loans_deinit(struct loans *loans);

/*
 * A site with the lender's Python frames and no native ones, valid until the next call. NULL if
 * no thread waits. `scratch` is overwritten. Do not hold the stack lock.
 */
const struct site *loans_get(struct loans *loans, const struct interpreter *interpreter, int task,
                             struct python_stack *scratch);

#endif
