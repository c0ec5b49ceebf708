#include "record/state/queue.h"

#include "record/host/mode.h"
#include "record/host/own_thread.h"
#include "record/host/settings.h"
#include "record/state/graph/version.h"

#include <stdlib.h>

enum {
    /* The driver's own queue holds about a thousand, so only a starved watcher gets here. */
    MAX_CAPACITY = 1 << 14,
    /* With no marks to follow, the newest operations are the best guess. With marks, the oldest. */
    MAX_UNMARKED = 1 << 12,
};

static struct pending *own_entry(const struct queue *queue, uint64_t position)
{
    struct pending_table *table = atomic_load_explicit(&queue->table, memory_order_relaxed);
    return &table->entries[position & (table->capacity - 1)];
}

HOT static void recycle(struct queue *queue)
{
    uint64_t first = queue->first;
    while (queue->recycled < first && queue->spare_count < QUEUE_SPARE_EVENTS) {
        const struct pending *finished = own_entry(queue, queue->recycled++);
        if (finished->graph)
            graph_version_release(finished->graph);
        if (finished->event)
            queue->spare_events[queue->spare_count++] = finished->event;
    }
}

void queue_return_events(struct queue *queue)
{
    do {
        recycle(queue);
        context_return_events(queue->context, queue->spare_events, queue->spare_count);
        queue->spare_count = 0;
    } while (queue->recycled < queue->first);
}

void queue_deinit(struct queue *queue)
{
    queue->first = queue->end;
    queue_return_events(queue);
    for (struct pending_table *table = queue->table, *outgrown; table; table = outgrown) {
        outgrown = table->outgrown;
        free(table);
    }
}

static bool is_full(const struct queue *queue)
{
    const struct pending_table *table = atomic_load_explicit(&queue->table, memory_order_relaxed);
    return !table || queue->end - queue->recycled == table->capacity;
}

static bool grow(struct queue *queue)
{
    size_t capacity = queue->table ? 2 * queue->table->capacity : 16;
    struct pending_table *table = capacity <= MAX_CAPACITY
                                      ? malloc(sizeof(*table) + capacity * sizeof(*table->entries))
                                      : NULL;
    if (!table)
        return false;
    table->outgrown = queue->table;
    table->capacity = capacity;
    for (uint64_t position = queue->recycled; position < queue->end; position++)
        table->entries[position & (capacity - 1)] = *own_entry(queue, position);
    queue->table = table;
    return true;
}

COLD static bool make_more_room(struct queue *queue)
{
    if (!mode_marks_streams() && mutex_try(&history_lock)) {
        queue_settle(queue);
        mutex_unlock(&history_lock);
    }
    queue_return_events(queue);
    if (!is_full(queue) || grow(queue))
        return true;
    queue->dropped = (queue->first > queue->dropped_before ? 0 : queue->dropped) + 1;
    queue->dropped_before = queue->end;
    return false;
}

HOT bool queue_make_room(struct queue *queue)
{
    if (!queue->spare_count)
        recycle(queue);
    return !is_full(queue) || make_more_room(queue);
}

COLD static void take_events(struct queue *queue)
{
    NO_CANCELLATION();
    /* A stream that is used once should not hoard events. */
    size_t wanted = queue->end < QUEUE_SPARE_EVENTS ? 1 : QUEUE_SPARE_EVENTS;
    queue->spare_count = context_take_events(queue->context, queue->spare_events, wanted);
}

HOT CUevent queue_next_event(struct queue *queue)
{
    if (!queue->spare_count)
        take_events(queue);
    return queue->spare_count ? queue->spare_events[queue->spare_count - 1] : NULL;
}

HOT void queue_push(struct queue *queue, struct pending pending)
{
    uint64_t position = atomic_load_explicit(&queue->end, memory_order_relaxed);
    queue->spare_count -= pending.event != NULL;
    *own_entry(queue, position) = pending;
    atomic_store_explicit(&queue->end, position + 1, memory_order_release); /* see queue_end() */
}

uint64_t queue_missing(const struct queue *queue)
{
    return queue->trimmed + (queue->first > queue->dropped_before ? 0 : queue->dropped);
}

void queue_settle(struct queue *queue)
{
    uint64_t own_ns = queue->synchronized_ns, shared_ns = queue->context->synchronized_ns;
    uint64_t finished_ns = own_ns > shared_ns ? own_ns : shared_ns;
    uint64_t first = queue->first, end = queue_end(queue);
    for (; first < end && queue_at(queue, first)->operation->returned_ns <= finished_ns; first++)
        queue->trimmed = 0;
    if (end - first > MAX_UNMARKED) {
        queue->trimmed += end - first - MAX_UNMARKED;
        first = end - MAX_UNMARKED;
    }
    queue->first = first;
}
