/* What is known of a run's repeating step. Names hold raw text from the program. */
#ifndef GTRACE_ANALYZE_STEPS_STEP_H
#define GTRACE_ANALYZE_STEPS_STEP_H

#include "analyze/steps/activity.h"
#include "analyze/usage/copies.h"

enum {
    STEP_MIN_COUNT = 4,
    STEP_MAX_POINTS = 512,
};

/* Why the GPU is not computing. */
enum step_cause {
    STEP_HOST, /* is elsewhere */
    STEP_SMALL_KERNELS,
    STEP_SYNC,
    STEP_PAGEABLE_COPY,
    STEP_ALLOCATION,
    STEP_COLLECTIVE,
    STEP_CAUSE_COUNT,
};

enum step_framework {
    STEP_PLAIN_CUDA,
    STEP_PYTORCH,
    STEP_JAX,
    STEP_FRAMEWORK_COUNT,
};

/* Figures are for one step, as a mean. */
struct step_line {
    const struct profile_row *line;
    uint64_t ns;
    double calls;
};

struct step_cost {
    enum step_cause cause;
    uint64_t ns; /* what taking it out would save, once those before it are out */
    double calls;
    ARRAY(struct step_line) lines; /* the costliest first; never empty */

    /* Of its costliest line. */
    bool has_replays;
    bool is_of_graphs; /* most of its launches are replays */
    bool is_compiled;
    bool ends_in_uploads;
    const struct profile_row *after;    /* the line that the host came from, or NULL */
    const struct profile_row *stood_at; /* where the host was mostly seen meanwhile, or NULL */
    bool stood_in_loader;
    const struct copy_row *copy; /* may be NULL */
    uint64_t bandwidth;
};

/* One or more steps in a row. */
struct step_point {
    uint64_t time_ns;
    uint64_t steps;
    uint64_t total_ns;
    uint64_t watched_ns; /* the part of that in which the GPU was profiled */
    uint64_t idle_ns;    /* of that part */
};

static inline void step_point_add(struct step_point *point, const struct step_point *later)
{
    point->steps += later->steps;
    point->total_ns += later->total_ns;
    point->watched_ns += later->watched_ns;
    point->idle_ns += later->idle_ns;
}

/* All zeros says nothing, not even that there is no steady step. */
struct steady_step {
    bool was_sought;
    enum step_framework framework;
    uint64_t count; /* of steady steps; 0 when there is none */
    uint64_t mean_ns;
    uint64_t from_ns; /* the start of the first, and the end of the last */
    uint64_t until_ns;
    uint64_t left_out; /* between those: warm-up, compilation, other work and pauses */
    uint64_t pauses;   /* single steps that were far slower than any other */
    uint64_t pause_ns;
    double share_of_run; /* 0 when unknown */
    double launches;
    const struct profile_row *marker; /* the line at which a step is taken to begin */

    bool knows_idle; /* the rest needs a profile of enough steps */
    bool estimated;
    bool gpu_bound;
    bool is_shared;   /* with another process, so the GPU may be idle far more than it seems */
    uint64_t idle_ns; /* pageable copies included */
    uint64_t collective_ns;
    ARRAY(struct step_cost) costs; /* none if it is GPU-bound */

    ARRAY(struct step_point) points;
};

static inline double step_share(const struct steady_step *step, uint64_t ns)
{
    return step->mean_ns ? (double)ns / (double)step->mean_ns : 0;
}

/* Whether how busy the GPU was can be said. Work that waits for its turn looks busy. */
static inline bool step_tells_idle(const struct steady_step *step)
{
    return step->knows_idle && !(step->is_shared && step->gpu_bound);
}

/* "host", "small-kernels", "sync", "pageable-copy", "allocation" or "collective". */
const char *step_cause_name(enum step_cause cause);

#endif
