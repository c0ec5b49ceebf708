/* CUDA contexts, and what gtrace keeps in each. Thread-safe. */
#ifndef GTRACE_RECORD_STATE_CONTEXT_H
#define GTRACE_RECORD_STATE_CONTEXT_H

#include "record/cuda/pinned.h"

#include "record/host/locks.h"

#include <cuda.h>
#include <stdatomic.h>
#include <stdbool.h>

/* Never freed, so a pointer stays good. The CUDA objects in it die when `ended` is set. */
struct context {
    CUcontext handle;
    uint32_t number;
    uint32_t device;
    atomic_bool ended;
    struct context *next;
    struct pinned pinned;
    _Atomic(CUfunction) mark_node; /* NULL until the marker code is loaded; set last */
    CUfunction mark_replay;
    atomic_bool tried_marker_code;
    struct nan_watch *_Atomic nan_watch; /* NULL until it is set up */
    atomic_bool tried_nan_watch;
    CUevent sentinel; /* the watcher's own, when there are no marks */
    uint64_t sentinel_queried_ns;
    _Atomic(CUevent) legacy_mark;     /* see progress/mark.c */
    _Atomic uint64_t synchronized_ns; /* as in struct queue, for all its streams */

    /* For unrecognised.c, under its lock. */
    struct unrecognised_work {
        const char *call; /* NULL if there is none */
        uint64_t time_ns;
    } unrecognised;
    _Atomic uint64_t finished_ns; /* all work from before this has finished */

    struct mutex events_lock;
    CUevent *spare_events;
    size_t spare_count;
    size_t spare_capacity;
};

/* To use a context's events or pinned memory from another thread, hold this for reading and check
 * `ended` before each use. */
extern struct rwlock context_lifetime;

/* NULL if the context has not been used. Makes no CUDA call. */
struct context *context_find(CUcontext handle);

/*
 * Finds the context, or sets it up at its first use: allocating later could map a range that the
 * application has freed. Never waits for the GPU. NULL when memory runs out.
 */
struct context *context_get(CUcontext handle);

/*
 * Forgets the handle, which may be reused, and waits briefly for those who use its CUDA objects.
 * Makes no CUDA call. False if it had ended already.
 */
bool context_end(struct context *context);

/* All that there have been, linked by `next`. Takes no lock. */
struct context *context_list(void);

/* For when the ends of contexts can no longer be seen. */
void context_end_all(void);

/* Takes up to `most` events, creating one if none is spare, and gives how many. */
size_t context_take_events(struct context *context, CUevent *events, size_t most);
void context_return_events(struct context *context, const CUevent *events, size_t count);

#endif
