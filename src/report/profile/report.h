/* A finished profile with what a reader must know about it, and its rows' names. One thread. */
#ifndef GTRACE_REPORT_PROFILE_REPORT_H
#define GTRACE_REPORT_PROFILE_REPORT_H

#include "analyze/steps/steps.h"
#include "trace/reader.h"

/* All zeros is empty. Set profile.options and wants_steps before the start. */
struct profile_report {
    struct profile profile;
    bool wants_steps;
    struct steps steps;
    enum gtrace_tier tier;          /* that the figures come from */
    enum gtrace_tier tier_asked;    /* by GTRACE_PROFILE */
    ARRAY(struct trace_note) notes; /* what is missing or inexact; the text is raw */

    size_t notes_read, frames_read;
    bool has_native_stacks, has_pytorch, has_pytorch_names; /* looked for only by operator */
    struct arena arena;
};

void profile_report_deinit(struct profile_report *report);

/* The reader must stay open until the finish. */
void profile_report_start(struct profile_report *report, struct trace_reader *reader);

/* The dictionary is the reading's, with or without native symbols, and must not move. */
void profile_report_read(struct profile_report *report, const struct trace_reading *reading,
                         const struct trace_dictionary *dictionary);

/* Call once, after the last reading. False when memory ran out. */
bool profile_report_finish(struct profile_report *report, struct trace_reader *reader);

/* "1.2 s, estimated by sampling", "1.2 s, measured (timing tier)"... */
const char *profile_report_headline(const struct profile_report *report, struct arena *arena);

/* Whether any of the GPU time is an estimate. */
bool profile_report_is_estimate(const struct profile_report *report);

/* The names of the groupings that make tables, in order, and then NULL. */
extern const char *const profile_grouping_names[];

/* For programs: a kernel's or function's whole name. NULL for a frame that has none. */
const char *profile_row_name(const struct profile_row *row, struct arena *arena);

/* For people: a short kernel name, or "model.py:19 in forward". Never NULL. */
const char *profile_row_label(const struct profile_row *row, struct arena *arena);

#endif
