/*
 * The observer measures the program's work: it is the profile tier that was chosen. The layers
 * below call it only through this. Any hook may be NULL, and runs inside gtrace on any thread.
 */
#ifndef GTRACE_RECORD_HOST_OBSERVER_H
#define GTRACE_RECORD_HOST_OBSERVER_H

#include <stdbool.h>
#include <stdint.h>

struct context;
struct operation;
struct site;

struct observer {
    /* Inside cuInit, once calls are traced. */
    void (*start)(void);
    /* At exit, or before gtrace leaves CUPTI to another profiler. It may come twice. */
    void (*stop)(void);
    /* After a fault is on disk. Gives up at the deadline. */
    void (*after_fault)(uint64_t deadline_ns);

    /* At the entry of the first call that uses a context, and of one that may destroy it. */
    void (*context_begins)(const struct context *context);
    void (*context_ends)(const struct context *context);
    /* A stream capture has begun, or has ended in any way. */
    void (*capture_changed)(bool begun);

    /* Around each call that enqueues work and is not captured. Leaving comes before the mark. */
    void (*call_enters)(const struct operation *operation, const struct context *context);
    void (*call_leaves)(const struct operation *operation, uint32_t correlation, bool succeeded);
    /* A CUgraphNode was made by the call at this site. No CUDA call may be made. */
    void (*node_created)(void *node, struct site *site);
};

/* Set before any thread starts. */
extern struct observer observer;

#define OBSERVER_CALL(hook, ...) (observer.hook ? observer.hook(__VA_ARGS__) : (void)0)

#endif
