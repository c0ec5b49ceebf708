/*
 * The operations of one stream that have not been seen to finish, in the order of their marks.
 * Positions count from the stream's first operation. Thread-safe, and no lock is held across a
 * CUDA call.
 */
#ifndef GTRACE_RECORD_STATE_QUEUE_H
#define GTRACE_RECORD_STATE_QUEUE_H

#include "record/state/operation.h"

#include <cuda.h>
#include <pthread.h>

struct context;
struct graph_version;

/* The queue holds the references of both the operation and the graph. */
struct pending {
    struct operation operation;
    struct graph_version *graph; /* of a replay */
    CUevent event;               /* NULL if it could not be marked */
    bool writes_slot;
};

struct queue {
    pthread_mutex_t lock;
    struct context *context;
    struct pending *entries;
    size_t capacity; /* a power of two */
    uint64_t first;
    uint64_t end;
    uint64_t dropped;
    uint64_t dropped_before; /* the dropped ones have finished once the entry here has */

    /* What the watcher saw last. */
    uint64_t frontier;
    uint64_t seen_pending_ns;
    uint64_t stalled_since_ns;
    uint64_t graph_progress;
    uint64_t pace; /* operations finished in its last round. For the watcher alone */
};

void queue_init(struct queue *queue, struct context *context);
void queue_deinit(struct queue *queue);

/* Hold the lock. The position must be in [first, end). */
static inline struct pending *queue_at(const struct queue *queue, uint64_t position)
{
    return &queue->entries[position & (queue->capacity - 1)];
}

/*
 * Makes room for the next push, and gives its position. False, with the operation counted as
 * dropped, if there is none. Hold the stream's mark_lock until the push.
 */
bool queue_make_room(struct queue *queue, uint64_t *position);
void queue_push(struct queue *queue, const struct pending *pending);

/* Removes the entries before the position, and recycles their events. */
void queue_finish_before(struct queue *queue, uint64_t position);

/* Removes the entries whose calls had returned by this time, which a synchronisation waited for. */
void queue_finish_by(struct queue *queue, uint64_t time_ns);

size_t queue_length(struct queue *queue);

#endif
