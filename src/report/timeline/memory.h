/* The counters of a timeline that show each GPU's allocated memory. One thread. */
#ifndef GTRACE_REPORT_TIMELINE_MEMORY_H
#define GTRACE_REPORT_TIMELINE_MEMORY_H

#include "analyze/usage/idle.h"
#include "report/timeline/tracks.h"

/* All zeros is empty. */
struct timeline_memory {
    struct map live; /* address to size and device */
    uint64_t bytes[PROFILE_MAX_DEVICES];
    uint64_t shown[PROFILE_MAX_DEVICES];
    uint64_t changed; /* bit N: device N's bytes may differ from those shown */
    uint64_t shown_ns;
};

void timeline_memory_deinit(struct timeline_memory *memory);

void timeline_memory_start_segment(struct timeline_memory *memory,
                                   const struct trace_dictionary *dictionary,
                                   const struct trace_checkpoint *checkpoint);

/* Takes any event, and heeds allocations and frees. */
void timeline_memory_add(struct timeline_memory *memory, const struct trace_signature *signature,
                         const struct trace_event *event);

/* Writes the counters that have changed. */
void timeline_memory_write(struct timeline_memory *memory, struct tracks *tracks, uint64_t time_ns);

#endif
