/* How two runs differ: a step with a step where both have one, and otherwise as wholes. */
#ifndef GTRACE_ANALYZE_STEPS_COMPARE_H
#define GTRACE_ANALYZE_STEPS_COMPARE_H

#include "analyze/steps/wall_clock.h"
#include "analyze/usage/profile.h"

enum {
    BEFORE,
    AFTER,
    SIDES
};

/* One run. Its profiles are finished, and cover compare_window(). */
struct compared_run {
    const struct steady_step *step;
    const struct profile *kernels;
    const struct profile *lines;
    const struct wall_clock *wall;
};

struct change {
    const struct profile_row *row; /* of either run, for its name */
    const char *cause;             /* of idle time, or a part of the wall clock; otherwise NULL */
    uint64_t ns[SIDES];
    double variance;     /* of the difference, from sampling, in square nanoseconds */
    bool is_significant; /* too large for that, and large enough to matter */
};

typedef ARRAY(struct change) change_list;

struct run_comparison {
    bool per_step;
    bool estimated;
    bool tiers_differ;
    bool is_partial; /* only part of a run was profiled */
    const struct steady_step *steps[SIDES];
    const struct wall_clock *walls[SIDES];
    bool compares_walls;      /* both are known, and steps do not explain both runs */
    uint64_t whole_ns[SIDES]; /* a step, or else all GPU time */
    change_list idle;         /* each has the largest change first */
    change_list outside_steps;
    change_list lines;
    change_list kernels;
};

/* The part of one run to profile, given the steps of both. */
struct profile_window compare_window(const struct steady_step *own,
                                     const struct steady_step *other);

void compare_runs(struct run_comparison *comparison, const struct compared_run runs[SIDES],
                  struct arena *arena);

#endif
