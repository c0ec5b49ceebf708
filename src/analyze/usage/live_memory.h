/* Live memory by the call that allocated it, over time. Private to analysis. */
#ifndef GTRACE_ANALYZE_USAGE_LIVE_MEMORY_H
#define GTRACE_ANALYZE_USAGE_LIVE_MEMORY_H

#include "analyze/usage/levels.h"
#include "analyze/usage/summary.h"
#include "support/map.h"

enum {
    TIMELINE_POINTS = 512
};

/* What one signature holds. */
struct account {
    struct memory_holder holder; /* with no figures */
    struct level level;
};

/* Results go to the summary. Set it, and leave the rest zero. */
struct live_memory {
    struct summary *summary;
    struct map accounts; /* by signature */
    struct map live;     /* by address */
    struct live_block *spare_blocks;
    struct levels levels; /* their total is of device memory */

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
