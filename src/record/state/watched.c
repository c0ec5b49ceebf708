#include "record/state/watched.h"

#include "record/host/settings.h"
#include "record/state/unrecognised.h"
#include "support/lock.h"

#include <stdlib.h>

enum {
    MANY_STREAMS = 256
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static struct stream_list watched;
static atomic_uint_fast64_t abandoned;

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

static bool append(struct stream_list *list, struct stream *stream)
{
    if (list->count == list->capacity) {
        size_t capacity = 2 * list->capacity + 8;
        struct stream **streams = realloc(list->streams, capacity * sizeof(*streams));
        if (!streams)
            return false;
        list->streams = streams;
        list->capacity = capacity;
    }
    list->streams[list->count++] = stream_retain(stream);
    return true;
}

void watched_add(struct stream *stream)
{
    if (stream->watched)
        return;
    HOLD(&lock);
    if (!stream->watched)
        stream->watched = append(&watched, stream);
    pthread_cond_signal(&changed);
}

bool watched_copy(struct stream_list *list)
{
    clear(list);
    HOLD(&lock);
    for (size_t i = 0; i < watched.count; i++) {
        if (!append(list, watched.streams[i]))
            return false;
    }
    return true;
}

/* Under the queue's lock, so that whoever pushes next sees that the stream is not watched. */
static bool unwatch_if_idle(struct stream *stream)
{
    HOLD(&stream->queue.lock);
    bool idle = stream->queue.first == stream->queue.end;
    if (idle)
        stream->watched = false;
    return idle;
}

/* With markers off, nothing but a context's synchronisation would ever empty a destroyed stream. */
static void give_up_if_destroyed(struct stream *stream)
{
    if (settings.markers != GTRACE_MARKERS_OFF || !stream->forgotten ||
        !queue_length(&stream->queue))
        return;
    unrecognised_note("a call on a destroyed stream", stream->context);
    queue_finish_before(&stream->queue, UINT64_MAX);
}

void watched_prune(void)
{
    HOLD(&lock);
    for (size_t i = watched.count; i-- > 0;) {
        if (watched.count > MANY_STREAMS)
            give_up_if_destroyed(watched.streams[i]);
        if (unwatch_if_idle(watched.streams[i])) {
            stream_release(watched.streams[i]);
            watched.streams[i] = watched.streams[--watched.count];
        }
    }
}

void watched_wait(void)
{
    HOLD(&lock);
    while (!watched.count)
        pthread_cond_wait(&changed, &lock);
}

size_t watched_unfinished(const struct context *context)
{
    HOLD(&lock);
    size_t count = 0;
    for (size_t i = 0; i < watched.count; i++) {
        if (!context || watched.streams[i]->context == context)
            count += queue_length(&watched.streams[i]->queue);
    }
    return count;
}

void watched_abandon(struct stream *stream)
{
    abandoned += queue_length(&stream->queue);
    queue_finish_before(&stream->queue, UINT64_MAX);
}

uint64_t watched_never_finished(void)
{
    return abandoned + watched_unfinished(NULL);
}
