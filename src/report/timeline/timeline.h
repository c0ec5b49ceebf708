/* Streams a trace out as a timeline that Perfetto opens, in bounded memory. One thread. */
#ifndef GTRACE_REPORT_TIMELINE_TIMELINE_H
#define GTRACE_REPORT_TIMELINE_TIMELINE_H

#include "analyze/diagnosis/diagnosis.h"
#include "analyze/usage/profile.h"
#include "report/timeline/memory.h"
#include "trace/reader.h"

struct timeline {
    struct tracks tracks;
    struct timeline_memory memory;
    struct profile_window window;
    uint64_t first_call_ns; /* calls that began earlier are outside the window, or were trimmed */
    size_t notes_written;

    const struct trace_dictionary *dictionary;
    struct map descriptions; /* of signatures, as the members of an event */
    struct arena arena;
};

/* Starts the file. Write errors are left in it. */
void timeline_init(struct timeline *timeline, FILE *file, const struct trace_reader *reader,
                   struct profile_window window);
void timeline_deinit(struct timeline *timeline);

/* The dictionary is the reading's, with or without native symbols. */
void timeline_read(struct timeline *timeline, const struct trace_reading *reading,
                   const struct trace_dictionary *dictionary);

/* Marks the failure, if there was one, and ends the file. */
void timeline_finish(struct timeline *timeline, const struct diagnosis *diagnosis);

#endif
