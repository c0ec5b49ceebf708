/* Where all the time of a run went. Names hold raw text from the program. */
#ifndef GTRACE_ANALYZE_STEPS_WALL_CLOCK_H
#define GTRACE_ANALYZE_STEPS_WALL_CLOCK_H

#include "analyze/steps/step.h"

enum wall_kind {
    WALL_START_UP,
    WALL_COMPILING, /* and loading kernels */
    WALL_TUNING,
    WALL_PAUSES, /* of the host, with the GPU idle, outside steady steps */
    WALL_STEPS,
    WALL_EXIT, /* after the last launch, outside the user's code */
    WALL_REST,
    WALL_KIND_COUNT,
};

/* At least one of the two lines is known. */
struct wall_line {
    const struct profile_row *line;   /* where the host was */
    const struct profile_row *before; /* of a pause or start-up: the line of the next call */
    const char *kernel;               /* Triton's; may be NULL */
    enum compiler compiler;
    uint64_t ns;
    uint64_t count; /* of pauses, or of times that it compiled or tuned */
    uint64_t longest_ns;

    /* While it is being counted. */
    uint64_t episode;
    uint64_t episode_ns;
};

struct wall_part {
    enum wall_kind kind;
    uint64_t ns;
    ARRAY(struct wall_line *) lines; /* the costliest first */
};

/* All zeros is unknown. */
struct wall_clock {
    uint64_t from_ns; /* not 0 if only the end of a long trace was read */
    uint64_t total_ns;
    uint64_t before_cuda_ns;                 /* the process's age at time 0 */
    struct wall_part parts[WALL_KIND_COUNT]; /* once it is finished, the largest first */
    uint64_t idle_ns;                        /* of the GPU, between start-up and exit */
    uint64_t working_ns;                     /* all the time between those */
    bool is_shared;                          /* as for a step */
};

const struct wall_part *wall_part_of(const struct wall_clock *wall, enum wall_kind kind);

static inline double wall_share(const struct wall_clock *wall, uint64_t ns)
{
    return wall->total_ns ? (double)ns / (double)wall->total_ns : 0;
}

static inline double wall_idle_share(const struct wall_clock *wall)
{
    return wall->working_ns ? (double)wall->idle_ns / (double)wall->working_ns : 0;
}

/* "start-up", "compiling", "autotuning", "pauses", "steps", "exit" or "rest". */
const char *wall_kind_name(enum wall_kind kind);

/* The rest is private to the search for steps. */

struct phase;
struct stretch;

/* Set the first two, and the next two unless the run is read from its start. */
struct wall_count {
    struct wall_clock *wall;
    struct arena *arena;
    uint64_t now_ns; /* all before it is counted */
    bool has_started;
    uint64_t started_ns; /* the end of start-up */
    bool is_sampled;
    bool has_ended;          /* the process exited */
    uint64_t last_launch_ns; /* likewise, and set in the last stretch */
    uint64_t launches;       /* that were no compiler's, which part one compilation from the next */
    struct map lines;
};

/* Counts the time up to the call at this position. With an end, all the time up to that. */
void wall_count_stretch(struct wall_count *count, const struct stretch *stretch, size_t calls,
                        uint64_t end_ns);

/* The phase is that of the run's step, or NULL. */
void wall_count_finish(struct wall_count *count, const struct phase *phase);

#endif
