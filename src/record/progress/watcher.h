/* The thread that follows every busy stream, each millisecond, until the first fault. */
#ifndef GTRACE_RECORD_PROGRESS_WATCHER_H
#define GTRACE_RECORD_PROGRESS_WATCHER_H

#include "record/state/context.h"

struct watcher_callbacks {
    /* A query met a sticky error at this time. */
    void (*found_fault)(CUresult error, const struct context *context, uint64_t time_ns);
    /* After each round: whether a stall may be the start of a fault. */
    void (*expect_fault)(bool expected);
};

bool watcher_start(struct watcher_callbacks callbacks);

/* Returns once it makes no more CUDA calls, or at the deadline. */
void watcher_stop(uint64_t deadline_ns);

/* False after a fault or a stop. Async-signal-safe. */
bool watcher_is_running(void);

/* When its latest finished round of queries began. */
uint64_t watcher_last_look(void);

/* Keeps it out of the driver while a context may be destroyed. These nest. */
void watcher_park(void);
void watcher_unpark(void);

/*
 * Waits briefly until a context's work, or for NULL all work, has finished or faulted, so that a
 * program that never synchronises still gets its verdict.
 */
void watcher_drain(const struct context *context);

/* Waits until it has looked at every stream once more. */
void watcher_look_again(uint64_t deadline_ns);

#endif
