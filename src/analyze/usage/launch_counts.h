/*
 * How often each Python line has launched each kernel. In a training loop that gives the step.
 * Feed it every segment, or only the last. Not thread-safe.
 */
#ifndef GTRACE_ANALYZE_USAGE_LAUNCH_COUNTS_H
#define GTRACE_ANALYZE_USAGE_LAUNCH_COUNTS_H

#include "support/map.h"
#include "trace/model.h"

/* All zeros is empty. */
struct launch_counts {
    const struct trace_dictionary *dictionary;
    struct map by_key;    /* of a kernel and a line */
    struct map site_keys; /* by the segment's ids */
    struct map signature_keys;
    uint64_t total;
    bool is_partial;
};

void launch_counts_deinit(struct launch_counts *counts);

/* The dictionary must stay valid while the segment's events are fed. */
void launch_counts_start_segment(struct launch_counts *counts,
                                 const struct trace_dictionary *dictionary,
                                 const struct trace_checkpoint *checkpoint);
void launch_counts_add_event(struct launch_counts *counts, const struct trace_event *event);

/* Which time, from 1, this launch was of its kernel from its line. 0 unless that is certain. */
uint64_t launch_counts_ordinal(const struct launch_counts *counts,
                               const struct trace_incident *incident,
                               const struct trace_operation *launch);

#endif
