/*
 * Finds a run's repeating step, why the GPU is idle in it, and where the rest of the time went.
 * Feed it any run of segments. Memory is bounded whatever the trace holds. Not thread-safe.
 */
#ifndef GTRACE_ANALYZE_STEPS_STEPS_H
#define GTRACE_ANALYZE_STEPS_STEPS_H

#include "analyze/steps/wall_clock.h"
#include "analyze/usage/copies.h"
#include "analyze/usage/profile.h"
#include "trace/reading.h"

/* All zeros is empty, and ignores what it is fed. */
struct steps {
    /* Valid after steps_finish(). */
    struct steady_step step;
    struct wall_clock wall;
    struct copies copies;

    struct step_search *search;
    struct arena arena;
};

void steps_deinit(struct steps *steps);

/* Call before the first segment. It must not move afterwards. */
void steps_start(struct steps *steps, const struct trace_process *process,
                 struct profile_window window);

/* As for a profile. The signature is the event's. */
void steps_start_segment(struct steps *steps, const struct trace_dictionary *dictionary,
                         const struct trace_checkpoint *checkpoint);
void steps_add_event(struct steps *steps, const struct trace_signature *signature,
                     const struct trace_event *event);
void steps_end_batch(struct steps *steps, const struct trace_batch *batch);

/* All three, for a reader that wants nothing else of the batch. */
void steps_read(struct steps *steps, const struct trace_reading *reading,
                const struct trace_dictionary *dictionary);

/* Call once. False when memory ran out. */
bool steps_finish(struct steps *steps);

#endif
