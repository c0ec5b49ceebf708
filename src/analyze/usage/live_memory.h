/* Live memory by the call that allocated it, over time. Private to analysis. */
#ifndef GTRACE_ANALYZE_USAGE_LIVE_MEMORY_H
#define GTRACE_ANALYZE_USAGE_LIVE_MEMORY_H

#include "analyze/usage/summary.h"
#include "support/map.h"

enum {
    LIVE_MEMORY_WINDOWS = 32,
    TIMELINE_POINTS = 512,
};

/* A level of memory, and the lowest that it fell to in each window of the run. */
struct level {
    uint64_t bytes;
    uint64_t floors[LIVE_MEMORY_WINDOWS + 1];
};

enum moment {
    MOMENT_PEAK,
    MOMENT_REFUSAL,
    MOMENT_COUNT,
};

/* What one signature holds. Its past is copied only when it changes, so marking a moment is O(1).
 */
struct account {
    uint32_t signature;
    bool on_device;
    uint64_t count;
    struct level level;
    struct {
        uint64_t mark;
        uint64_t bytes;
        uint64_t count;
    } at[MOMENT_COUNT];
};

/* Results go to the summary. Set it, and leave the rest zero. */
struct live_memory {
    struct summary *summary;
    struct map accounts; /* by signature */
    struct map live;     /* by address */
    struct live_block *spare_blocks;
    struct level device;
    uint64_t marks[MOMENT_COUNT];

    /* Windows hold equal numbers of calls, so that a long start-up does not hide a leak. */
    size_t window;
    uint64_t window_shift;
    uint64_t calls_in_window;
    uint64_t window_ends_ns[LIVE_MEMORY_WINDOWS];

    uint64_t timeline[TIMELINE_POINTS];
    size_t timeline_count;
    uint64_t timeline_start_ns;
    uint64_t timeline_shift;
};

void live_memory_deinit(struct live_memory *memory);

/* Forgets the live blocks, to take a checkpoint's in their place. */
void live_memory_clear(struct live_memory *memory);

/* The signature is one of the summary's. A block replaces any other at its address. */
void live_memory_allocate(struct live_memory *memory, uint32_t signature, uint64_t address,
                          uint64_t size);

/* Frees the block at this address, and those that follow on from it within the size. */
void live_memory_free(struct live_memory *memory, uint64_t address, uint64_t size);

/* Call after each launch, allocation and free. */
void live_memory_tick(struct live_memory *memory, uint64_t time_ns);

/* Remembers who holds what now, for the summary's refusal. */
void live_memory_mark_refusal(struct live_memory *memory);

void live_memory_finish(struct live_memory *memory);

#endif
