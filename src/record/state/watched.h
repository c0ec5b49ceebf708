/* The streams that have unfinished work, or had some a moment ago. Thread-safe. */
#ifndef GTRACE_RECORD_STATE_WATCHED_H
#define GTRACE_RECORD_STATE_WATCHED_H

#include "record/state/stream.h"

/* Holds a reference to each stream. All zeros is empty. */
struct stream_list {
    struct stream **streams;
    size_t count;
    size_t capacity;
};

void stream_list_deinit(struct stream_list *list);

/* Hold the stream's order lock. It must not be watched already. */
void watched_add(struct stream *stream);

/* All of them, linked by next_watched, with their queues settled. Hold history_lock. */
struct stream *watched_streams(void);

/* Replaces the list's contents. Some are missing when memory runs out. */
void watched_copy(struct stream_list *list);

/* For the watcher: stops watching the streams whose queues are empty. */
void watched_prune(void);

/* Sleeps while no stream is watched. */
void watched_wait(void);

/* Operations not yet seen to finish, in one context or, for NULL, in all. */
size_t watched_unfinished(const struct context *context);

/* For the watcher: gives up on the work of a stream whose context has ended. */
void watched_abandon(struct stream *stream);

/* Operations that were given up on, or are unfinished now. */
uint64_t watched_never_finished(void);

#endif
