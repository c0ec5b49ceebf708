/* What a reader finds in a file. */
#ifndef GTRACE_TRACE_READING_H
#define GTRACE_TRACE_READING_H

#include "trace/events.h"

/* What is wrong with the file, or missing from it. */
struct trace_condition {
    uint64_t size;
    bool live;              /* its process is still writing it */
    bool cut_off;           /* it ends inside a write, which is normal while it is live */
    struct trace_trim trim; /* all zeros unless old segments were dropped */

    /* The rest grows as damage is met, so look at it last. Each place counts once. */
    bool checked; /* the whole file was read, so there is no other damage */
    uint64_t damaged_places;
    uint64_t damaged_bytes;
    uint64_t first_damage_offset;
    char first_damage[120]; /* the cause, printable */
    bool process_lost;      /* the process block was damaged, and reads as all zeros */
    bool incident_lost;     /* the last incident was damaged; an earlier one may stand in */
};

/* A batch, with all that its segment has defined so far. */
struct trace_reading {
    const struct trace_batch *batch;
    const struct trace_dictionary *dictionary;
    /*
     * The ids of earlier readings are void, and so is the memory that they led to. This is true
     * for the first reading of each segment, even when damage took the batch that started it.
     */
    bool new_segment;
    bool after_damage;                  /* batches are missing before this one */
    ARRAY(struct trace_device) devices; /* the latest state of each */
    ARRAY(struct trace_note) notes;     /* since tracing began */
};

#endif
