/*
 * When each GPU had none of this process's work, from intervals that arrive out of order. They are
 * held back and sorted in a buffer of fixed size. Not thread-safe.
 */
#ifndef GTRACE_ANALYZE_USAGE_IDLE_H
#define GTRACE_ANALYZE_USAGE_IDLE_H

#include "analyze/usage/profile_rows.h"

enum {
    PROFILE_MAX_DEVICES = 64,
    PROFILE_LONGEST_GAPS = 5,
};

struct profile_interval {
    uint64_t start_ns;
    uint64_t end_ns;
    const struct profile_row *row;
    uint32_t device; /* under PROFILE_MAX_DEVICES */
};

struct profile_intervals {
    struct profile_interval *items;
    size_t count;
};

struct profile_gap {
    uint64_t start_ns;
    uint64_t length_ns;             /* 0 in an unused entry */
    const struct profile_row *next; /* the work that ended it */
};

/* One GPU, from the start of its first interval to the end of its last. */
struct profile_activity {
    bool used;
    uint64_t first_ns;
    uint64_t last_ns;
    uint64_t idle_ns;
    uint64_t gaps;
    struct profile_gap longest[PROFILE_LONGEST_GAPS]; /* longest first */
};

static inline uint64_t profile_busy_ns(const struct profile_activity *activity)
{
    return activity->last_ns - activity->first_ns - activity->idle_ns;
}

/* All zeros is empty. */
struct profile_idle {
    struct profile_activity devices[PROFILE_MAX_DEVICES]; /* after profile_idle_finish() */
    uint64_t late; /* intervals that came too late to be sorted: idle time may be overstated */
    bool failed;   /* memory ran out */

    struct profile_intervals held;  /* sorted */
    struct profile_intervals fresh; /* as they came */
    struct profile_interval *spare;
    uint64_t settled_ns; /* the start of the latest interval that has left the buffer */
};

void profile_idle_deinit(struct profile_idle *idle);
void profile_idle_add(struct profile_idle *idle, struct profile_interval interval);
void profile_idle_finish(struct profile_idle *idle);

#endif
