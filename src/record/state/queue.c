#include "record/state/queue.h"

#include "record/host/settings.h"
#include "record/state/context.h"
#include "record/state/graph/version.h"
#include "support/lock.h"

#include <stdlib.h>

enum {
    /* The driver's own queue holds about a thousand, so only a starved watcher gets here. */
    MAX_MARKED = 1 << 14,
    MAX_UNMARKED = 1 << 12,
    FINISH_AT_ONCE = 32,
};

void queue_init(struct queue *queue, struct context *context)
{
    *queue = (struct queue){.context = context};
    pthread_mutex_init(&queue->lock, NULL);
}

void queue_deinit(struct queue *queue)
{
    queue_finish_before(queue, UINT64_MAX);
    free(queue->entries);
    pthread_mutex_destroy(&queue->lock);
}

static void release(struct pending *pending)
{
    operation_release(&pending->operation);
    graph_version_release(pending->graph);
}

static bool grow(struct queue *queue)
{
    size_t most = settings.markers == GTRACE_MARKERS_OFF ? MAX_UNMARKED : MAX_MARKED;
    size_t capacity = queue->capacity ? 2 * queue->capacity : 16;
    struct pending *entries = capacity <= most ? malloc(capacity * sizeof(*entries)) : NULL;
    if (!entries)
        return false;
    for (uint64_t position = queue->first; position < queue->end; position++)
        entries[position & (capacity - 1)] = *queue_at(queue, position);
    free(queue->entries);
    queue->entries = entries;
    queue->capacity = capacity;
    return true;
}

bool queue_make_room(struct queue *queue, uint64_t *position)
{
    HOLD(&queue->lock);
    *position = queue->end;
    if (queue->end - queue->first < queue->capacity || grow(queue))
        return true;
    queue->dropped++;
    queue->dropped_before = queue->end;

    /* With no marks to follow, the newest operations are the best guess. With marks, the oldest. */
    if (settings.markers != GTRACE_MARKERS_OFF || !queue->capacity)
        return false;
    release(queue_at(queue, queue->first++));
    return true;
}

void queue_push(struct queue *queue, const struct pending *pending)
{
    operation_retain(&pending->operation);
    graph_version_retain(pending->graph);
    HOLD(&queue->lock);
    *queue_at(queue, queue->end++) = *pending;
    prefetch_for_writing(queue_at(queue, queue->end), sizeof(*pending));
}

static size_t take_before(struct queue *queue, uint64_t position, struct pending *taken)
{
    HOLD(&queue->lock);
    size_t count = 0;
    while (count < FINISH_AT_ONCE && queue->first < position && queue->first < queue->end)
        taken[count++] = *queue_at(queue, queue->first++);
    if (queue->first > queue->dropped_before)
        queue->dropped = 0;
    return count;
}

/* A few at a time, so that a launch never waits long for the lock. */
void queue_finish_before(struct queue *queue, uint64_t position)
{
    struct pending taken[FINISH_AT_ONCE];
    size_t count;
    do {
        count = take_before(queue, position, taken);
        CUevent events[FINISH_AT_ONCE];
        size_t event_count = 0;
        for (size_t i = 0; i < count; i++) {
            release(&taken[i]);
            if (taken[i].event)
                events[event_count++] = taken[i].event;
        }
        context_return_events(queue->context, events, event_count);
    } while (count == FINISH_AT_ONCE);
}

static uint64_t first_returned_after(struct queue *queue, uint64_t time_ns)
{
    HOLD(&queue->lock);
    uint64_t position = queue->first;
    while (position < queue->end && queue_at(queue, position)->operation.returned_ns <= time_ns)
        position++;
    return position;
}

void queue_finish_by(struct queue *queue, uint64_t time_ns)
{
    queue_finish_before(queue, first_returned_after(queue, time_ns));
}

size_t queue_length(struct queue *queue)
{
    HOLD(&queue->lock);
    return queue->end - queue->first;
}
