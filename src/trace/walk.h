/* Goes through a file's intact blocks in order, and keeps account of the rest. One thread. */
#ifndef GTRACE_TRACE_WALK_H
#define GTRACE_TRACE_WALK_H

#include "support/map.h"
#include "trace/reading.h"
#include "trace/schema.h"
#include "trace/source.h"

/* What all the walks through one file share. */
struct trace_file {
    struct source source;
    struct trace_condition condition;
    struct map damage_ends; /* the damaged places that were counted, by where they end */
    uint64_t last_damage_offset;
};

struct block_walk {
    struct trace_file *file;
    struct trace_block block;
    bool met_damage;        /* for the caller to clear */
    bool met_lost_incident; /* a damaged block was recognisably an incident; likewise */
};

struct block_walk walk_from(struct trace_file *file, uint64_t offset);
void walk_deinit(struct block_walk *walk);

/* Reads the next intact block into walk->block. False at the end. */
bool walk_next(struct block_walk *walk);

/* Counts the current block as damaged, for the reason in the cursor over its payload. */
void walk_reject(struct block_walk *walk, const struct cursor *payload);

/* Decodes the current block into a record, which is all zeros if it has to be rejected. */
bool walk_decode(struct block_walk *walk, const struct schema *schema, void *record,
                 struct arena *arena);

/* Walks to the end, and notes in the index the blocks on the way. */
void walk_index(struct block_walk *walk, struct trace_index *index);

#endif
