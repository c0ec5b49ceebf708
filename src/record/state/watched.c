#include "record/state/watched.h"

#include "record/host/settings.h"
#include "record/state/unrecognised.h"

#include "record/host/locks.h"
#include "record/host/mode.h"

#include <stdlib.h>

enum {
    MANY_STREAMS = 256
};

/* Launches add to the arrivals with no lock, and whoever reads next moves them to the list. */
static struct stream *_Atomic arrivals;
static struct stream *watched; /* under history_lock */
static atomic_size_t watched_count;
static atomic_uint_fast64_t abandoned;

static struct mutex wake_lock = MUTEX_INIT(RANK_LEAF);
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;

static void clear(struct stream_list *list)
{
    while (list->count)
        stream_release(list->streams[--list->count]);
}

void stream_list_deinit(struct stream_list *list)
{
    clear(list);
    free(list->streams);
    *list = (struct stream_list){0};
}

static void append(struct stream_list *list, struct stream *stream)
{
    if (list->count == list->capacity) {
        size_t capacity = 2 * list->capacity + 8;
        struct stream **streams = realloc(list->streams, capacity * sizeof(*streams));
        if (!streams)
            return;
        list->streams = streams;
        list->capacity = capacity;
    }
    list->streams[list->count++] = stream_retain(stream);
}

COLD void watched_add(struct stream *stream)
{
    stream->watched = true;
    watched_count++;
    stream_retain(stream)->next_watched = arrivals;
    while (!atomic_compare_exchange_weak(&arrivals, &stream->next_watched, stream))
        continue;
    HOLD(&wake_lock);
    pthread_cond_signal(&changed);
}

struct stream *watched_streams(void)
{
    for (struct stream *stream = arrivals ? atomic_exchange(&arrivals, NULL) : NULL, *next; stream;
         stream = next) {
        next = stream->next_watched;
        stream->next_watched = watched;
        watched = stream;
    }
    if (!mode_marks_streams()) {
        for (struct stream *stream = watched; stream; stream = stream->next_watched)
            queue_settle(&stream->queue);
    }
    return watched;
}

void watched_copy(struct stream_list *list)
{
    clear(list);
    HOLD(&history_lock);
    for (struct stream *stream = watched_streams(); stream; stream = stream->next_watched)
        append(list, stream);
}

/* With no marks, nothing but a context's synchronisation would ever empty a destroyed stream. */
static void give_up_if_destroyed(struct stream *stream)
{
    if (mode_marks_streams() || !stream->forgotten || !queue_length(&stream->queue))
        return;
    unrecognised_note("a call on a destroyed stream", stream->context);
    stream->queue.first = queue_end(&stream->queue);
}

/* On success it keeps the order lock, so that whoever pushes next sees that it is not watched. */
static bool lock_if_idle(struct stream *stream)
{
    if (queue_length(&stream->queue) || !stream_try_lock(stream))
        return false;
    if (!queue_length(&stream->queue))
        return true;
    stream_unlock(stream);
    return false;
}

/* Only the watcher unlinks, so its place in the list stays good while the lock is not held. */
static struct stream *take_next_idle(struct stream ***link)
{
    HOLD(&history_lock);
    for (struct stream *stream; (stream = **link); *link = &stream->next_watched) {
        if (watched_count > MANY_STREAMS)
            give_up_if_destroyed(stream);
        if (lock_if_idle(stream)) {
            **link = stream->next_watched;
            watched_count--;
            return stream;
        }
    }
    return NULL;
}

void watched_prune(void)
{
    struct stream **link = &watched;
    for (struct stream *stream; (stream = take_next_idle(&link));) {
        stream->watched = false;
        queue_return_events(&stream->queue);
        stream_unlock(stream);
        stream_release(stream);
    }
}

void watched_wait(void)
{
    HOLD(&wake_lock);
    while (!watched_count)
        pthread_cond_wait(&changed, &wake_lock.raw);
}

size_t watched_unfinished(const struct context *context)
{
    HOLD(&history_lock);
    size_t count = 0;
    for (const struct stream *stream = watched_streams(); stream; stream = stream->next_watched) {
        if (!context || stream->context == context)
            count += queue_length(&stream->queue);
    }
    return count;
}

void watched_abandon(struct stream *stream)
{
    HOLD(&history_lock);
    if (!mode_marks_streams())
        queue_settle(&stream->queue);
    uint64_t end = queue_end(&stream->queue);
    abandoned += end - stream->queue.first;
    stream->queue.first = end;
}

uint64_t watched_never_finished(void)
{
    return abandoned + watched_unfinished(NULL);
}
