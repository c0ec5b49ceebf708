/* Captures a thread's native and Python stacks as a site. */
#ifndef GTRACE_RECORD_STACK_CAPTURE_H
#define GTRACE_RECORD_STACK_CAPTURE_H

#include "record/host/own_thread.h"
#include "record/stack/site.h"

/* Loads libunwind and looks for a Python interpreter. What is missing gets a notice. Call once. */
void site_start(void);

/*
 * A key of the calling thread's stacks. Equal keys mean the same site. The hint is anything that
 * tells calls apart, and only saves time. Stacks seen before take no lock. New ones take a lock
 * that fork() waits for, so hold none that a fork handler takes.
 */
uint64_t stacks_identify(struct thread_locals *self, uint64_t hint);

/*
 * The site of the stacks that were just identified, without gtrace's, CUPTI's and the driver's own
 * frames, with a reference for the caller. NULL when memory runs out.
 */
struct site *stacks_site(struct thread_locals *self);

/* Both in one. */
struct site *site_capture(void);

/*
 * The same two for the Python frames alone, which is quicker. The key is 0 if there are none, and
 * then there is no site to ask for. While the site is held, site_table_find() all but always finds
 * it by the key.
 */
uint64_t stacks_identify_python(struct thread_locals *self, bool may_borrow);
struct site *stacks_python_site(struct thread_locals *self);

/* Where a thread that is stopped in a signal handler has its stacks. */
struct signal_stack {
    uintptr_t ip;
    uintptr_t sp;
    uintptr_t fp;
    void *python_thread;
};

/* Async-signal-safe. The context is the handler's third argument. */
void site_capture_signal(struct signal_stack *stack, void *context);

/* For another thread to call while the signalled one waits. Gives a reference, or NULL. */
struct site *site_from_signal(const struct signal_stack *stack);

#endif
