/* Captures a thread's native and Python stacks as a site. */
#ifndef GTRACE_RECORD_STACK_CAPTURE_H
#define GTRACE_RECORD_STACK_CAPTURE_H

#include "record/stack/site.h"

/* Loads libunwind and looks for a Python interpreter. What is missing gets a notice. Call once. */
void site_start(void);

/*
 * The calling thread's stacks, without gtrace's, CUPTI's and the driver's own frames, with a
 * reference for the caller. NULL when memory runs out. Thread-safe. A stack seen before takes no
 * lock. A new one takes a lock that fork() waits for, so hold none that a fork handler takes.
 */
struct site *site_capture(void);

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
