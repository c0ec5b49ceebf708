/*
 * Sums over the steps that one call marks, and what the host was doing while the GPU was idle in
 * them. A run that trains and then evaluates has two phases. Private to the search for steps.
 */
#ifndef GTRACE_ANALYZE_STEPS_PHASE_H
#define GTRACE_ANALYZE_STEPS_PHASE_H

#include "analyze/steps/period.h"

/* One cause at one line. */
struct idle_account {
    enum step_cause cause;
    const struct profile_row *line;
    uint64_t calls;
    uint64_t replays;  /* of graphs, among those */
    uint64_t compiled; /* launches from torch.compile, among those */
    double idle_ns;

    /* Where the host is at work. */
    double hideable_ns;              /* the part that a host which ran ahead would have hidden */
    double upload_ns;                /* the part that ended in a copy to the GPU */
    const struct profile_row *after; /* the line that most of it came after, by a running vote */
    double after_lead_ns;
    struct host_look stood; /* likewise, where it was seen; the line may be NULL */
    double stood_lead_ns;

    /* Where it is held in a call. */
    double blocked_ns;
    const struct copy_row *copy;
};

/* All zeros, with a marker, is empty. */
struct phase {
    const struct call_source *marker;
    uint64_t steps;
    uint64_t total_ns;
    uint64_t wall_ns; /* the wall clock's count of the same, which has no compiling */
    uint64_t launches;
    uint64_t from_ns;
    uint64_t until_ns;
    uint64_t left_out;
    uint64_t left_out_since; /* after the last steady step */
    uint64_t pauses;
    uint64_t pause_ns;

    /* Of the steps in which the GPU was profiled. */
    uint64_t watched_steps;
    uint64_t watched_ns;
    uint64_t sampled_ns;
    struct map accounts;

    struct step_point points[STEP_MAX_POINTS];
    size_t point_count;
    uint64_t steps_a_point;
};

/*
 * Adds the settled steps of a stretch, and gives the position of the marker that ends the last.
 * With `all_sampled`, a time with no samples is idle, rather than one that was not profiled.
 */
size_t phase_add(struct phase *phase, const struct stretch *stretch, struct period period,
                 bool all_sampled, struct arena *arena);

/* How long a launch on an idle GPU is taken to run, where no sample saw it. */
uint64_t unseen_time(const struct host_call *launch, uint64_t until_next_ns);

/* Whether the time of such copies is lost to the GPU. A small one is only a synchronisation. */
bool copy_is_slow(const struct copy_row *copy);

#endif
