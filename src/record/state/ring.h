/*
 * One thread's calls, in the order in which it made them. The thread writes each once, with no
 * lock. That record is the call in flight, the collector's input and an incident's history.
 *
 * A ring is a chain of pages from a pool that all threads share. Only the collector takes pages out
 * of it, holding history_lock, so others that hold that lock may read any record. So may
 * one that holds a selection of the history: see history.h.
 */
#ifndef GTRACE_RECORD_STATE_RING_H
#define GTRACE_RECORD_STATE_RING_H

#include "record/host/locks.h"
#include "record/state/operation.h"

#include <stdalign.h>

enum {
    RING_PAGE_SIZE = 1 << 16
};

struct ring_page {
    /* Set as the writer leaves the page, and published by the ring's end. */
    struct ring_page *next;
    const uint8_t *end;

    /* The collector's own. */
    struct trace_counts counts;
    uint64_t first_ns; /* when its first and last calls returned */
    uint64_t last_ns;
    bool is_kept;

    alignas(CACHE_LINE) uint8_t records[];
};

/* A place between two records. All zeros is the start of the ring. */
struct ring_cursor {
    struct ring_page *page;
    const uint8_t *at;
};

/* All zeros is empty. */
struct ring {
    uint8_t *_Atomic end; /* of what is published */
    uint8_t *limit;       /* of the writer's page */
    struct ring_page *oldest;

    /* The collector's own. */
    struct ring_cursor drained;
    uint64_t drained_call_ns; /* when the last call that it drained was entered */
};

extern struct mutex history_lock;

void ring_start(void);

static inline struct ring_page *ring_page_of(const void *record)
{
    return (struct ring_page *)((uintptr_t)record & ~(uintptr_t)(RING_PAGE_SIZE - 1));
}

static inline size_t ring_record_size(size_t argument_bytes)
{
    return sizeof(struct operation) + (argument_bytes + 7) / 8 * 8;
}

/* For the writer. */

struct operation *ring_turn_page(struct ring *ring);

/* Room for a record and its arguments, which nobody reads yet. NULL if the pool has run out. */
static inline struct operation *ring_reserve(struct ring *ring, size_t argument_bytes)
{
    uint8_t *end = atomic_load_explicit(&ring->end, memory_order_relaxed);
    if (UNLIKELY((size_t)(ring->limit - end) < ring_record_size(argument_bytes)))
        return ring_turn_page(ring);
    return (struct operation *)end;
}

/* Pairs with ring_end(). */
static inline void ring_publish(struct ring *ring, struct operation *reserved)
{
    atomic_store_explicit(&ring->end,
                          (uint8_t *)reserved + ring_record_size(reserved->argument_bytes),
                          memory_order_release);
}

/* Publishes a copy, which takes its own reference to the signature. NULL if there is no room. */
struct operation *ring_append(struct ring *ring, const struct operation *operation);

/* For readers. */

static inline const uint8_t *ring_end(const struct ring *ring)
{
    return atomic_load_explicit(&ring->end, memory_order_acquire);
}

/* The record at the cursor, or NULL at an end that ring_end() gave. */
const struct operation *ring_record_at(const struct ring *ring, struct ring_cursor *cursor,
                                       const uint8_t *end);

static inline void ring_skip(struct ring_cursor *cursor)
{
    cursor->at += ring_record_size(((const struct operation *)cursor->at)->argument_bytes);
}

/* For the collector. */

void ring_give_back(struct ring_page *page);

/* Sleeps until enough has been written to drain, or ring_wake() is called. False at the deadline.
 */
bool ring_wait(uint64_t deadline_ns);
void ring_wake(void);

#endif
