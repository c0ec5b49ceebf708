/*
 * Copies by line, direction and kind of host memory. A trace has only their addresses, so this
 * follows the allocations to learn what those are. Not thread-safe.
 */
#ifndef GTRACE_ANALYZE_USAGE_COPIES_H
#define GTRACE_ANALYZE_USAGE_COPIES_H

#include "analyze/usage/profile_rows.h"

enum copy_direction {
    COPY_UNKNOWN,
    COPY_TO_DEVICE,
    COPY_TO_HOST,
    COPY_ON_DEVICE,
    COPY_ON_HOST,
};

struct copy_row {
    const struct profile_row *line;
    enum copy_direction direction;
    bool pageable;
    uint64_t count;
    uint64_t bytes;
    uint64_t sampled_ns;
    uint64_t measured;
    uint64_t measured_ns;
};

/* All zeros is empty. */
struct copies {
    ARRAY(struct copy_row *) rows; /* after copies_finish(), the longest first */
    bool partial;                  /* only a part of the run was sampled */

    void *allocations; /* a tree of tsearch() */
    struct map by_key;
    struct map latest;  /* the row of each site's latest copy, in this segment */
    struct arena arena; /* arena.failed means that the rows are incomplete */
};

void copies_deinit(struct copies *copies);
void copies_start_segment(struct copies *copies, const struct trace_dictionary *dictionary,
                          const struct trace_checkpoint *checkpoint);

/* Takes an ALLOC or a FREE. */
void copies_follow_memory(struct copies *copies, const struct trace_signature *call,
                          const struct trace_event *event);

/* These take a COPY, and a SAMPLE or SPAN of one. They give its row, or NULL. */
const struct copy_row *copies_add_call(struct copies *copies, const struct trace_signature *call,
                                       const struct trace_event *event,
                                       const struct profile_row *line);
const struct copy_row *copies_add_time(struct copies *copies, const struct trace_signature *work,
                                       uint64_t ns);

void copies_finish(struct copies *copies);

/* In bytes a second. 0 when too little of their time is known. */
uint64_t copies_bandwidth(const struct copies *copies, const struct copy_row *row);

/* "to-device", "to-host", "on-device" or "on-host"; NULL when it is unknown. */
const char *copy_direction_name(enum copy_direction direction);

#endif
