/*
 * How much memory each of many holders has: now, at the peak, at a refusal, and whether that grows.
 * Each change costs O(1). Not thread-safe.
 */
#ifndef GTRACE_ANALYZE_USAGE_LEVELS_H
#define GTRACE_ANALYZE_USAGE_LEVELS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    LEVEL_WINDOWS = 32
};

enum moment {
    MOMENT_PEAK,
    MOMENT_REFUSAL,
    MOMENT_COUNT,
};

/* All zeros is empty. Its past is copied only when it changes, so marking a moment is O(1). */
struct level {
    uint64_t bytes;
    uint64_t count;
    struct {
        uint64_t mark;
        uint64_t bytes;
        uint64_t count;
    } at[MOMENT_COUNT];
    bool is_apart; /* it does not count towards the total */
    struct level *next;
    uint64_t floors[LEVEL_WINDOWS + 1]; /* the lowest that it fell to in each window of the run */
};

/* All zeros is empty. */
struct levels {
    uint64_t marks[MOMENT_COUNT];
    uint64_t peak_bytes;
    uint64_t peak_ns;
    struct level *first;

    /* Windows hold equal numbers of ticks, so that a long start-up does not hide a leak. */
    size_t window;
    uint64_t window_shift;
    uint64_t ticks_in_window;
    struct level total;
    uint64_t window_ends_ns[LEVEL_WINDOWS];
};

/* The level must stay where it is. */
void levels_add(struct levels *levels, struct level *level);

/* By one block. */
void levels_raise(struct levels *levels, struct level *level, uint64_t bytes);
void levels_lower(struct levels *levels, struct level *level, uint64_t bytes);

/* Takes note of a low point. A caller that lowers a level only to raise it again leaves this out.
 */
void levels_note_floor(struct levels *levels, struct level *level);

/* Looks for a new peak, and moves the windows on. */
void levels_tick(struct levels *levels, uint64_t time_ns);

void levels_mark_refusal(struct levels *levels);

/* Brings level->at up to date. */
void levels_settle(const struct levels *levels, struct level *level);

/* Adds a settled level to another. */
void level_merge(struct level *sum, const struct level *level);

/* Bytes a second, or 0 unless it grew steadily. */
uint64_t levels_growth(const struct levels *levels, const struct level *level);

#endif
