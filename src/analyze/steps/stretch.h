/*
 * A stretch of a run: the host's calls and the GPU's work, side by side in time. Private to the
 * search for steps.
 */
#ifndef GTRACE_ANALYZE_STEPS_STRETCH_H
#define GTRACE_ANALYZE_STEPS_STRETCH_H

#include "analyze/steps/step.h"
#include "analyze/usage/copies.h"

/* Work that has waited this long has reached the GPU. Until then a query says little about it. */
#define LAUNCH_LATENCY_NS (10 * NS_PER_US)

/* One kernel, or one kind of call, from one stack. It is the same in every segment. */
struct call_source {
    const struct profile_row *line;
    uint32_t number;           /* from 1; 0 for those that did not fit, which cannot mark a step */
    uint8_t kind;              /* enum gtrace_kind */
    const char *triton_kernel; /* its name, if it launches one */
    struct activity activity;
    bool is_autotuning;
    bool is_compiled;      /* by torch.compile */
    bool has_forward_line; /* for want of the line that called backward() */
    bool was_called;
    bool uploads;
    struct phase *phase; /* whose steps it marks, or NULL */
};

static inline bool source_launches(const struct call_source *source)
{
    return source->kind == GTRACE_KIND_LAUNCH || source->kind == GTRACE_KIND_GRAPH_LAUNCH;
}

/* Where the host was seen between two calls. It holds until the next look or call. */
struct host_look {
    uint64_t time_ns;
    const struct profile_row *line;
    struct activity activity;
    bool is_users; /* that line is */
};

struct host_call {
    uint64_t time_ns;
    uint64_t reached_ns; /* when the GPU had done all that came before it */
    struct call_source *source;
    const struct profile_row *line; /* its own, or a neighbour's where it has none */
    const struct copy_row *copy;    /* NULL unless it is a copy, or the wait for one */
    struct phase *phase;            /* that it is in a steady step of, or NULL */
    uint32_t blocked_us;
    uint32_t stream;
    bool is_novel; /* a sign of warm-up or compilation */
    bool is_trial; /* of an autotuner */
    bool is_tiny;  /* its work takes the least time that any can */
};

struct gpu_work {
    uint64_t enqueued_ns;
    uint64_t start_ns;
    uint64_t end_ns;
    const struct profile_row *collective; /* its line, if it is one */
    uint32_t stream;
    bool measured;
};

/* A time with no work, or with only a collective. */
struct gpu_gap {
    uint64_t start_ns;
    uint64_t end_ns;
    const struct profile_row *collective;
};

enum {
    STRETCH_CAPACITY = 1 << 18
};

/* All zeros is empty. */
struct stretch {
    struct host_call *calls;
    size_t call_count;
    struct gpu_work *work;
    size_t work_count;
    struct host_look *looks; /* in order */
    size_t look_count;

    /* Set by stretch_settle(). */
    size_t settled_count; /* the calls for which all of the GPU's work has come in */
    struct gpu_gap *gaps; /* in order, from time 0 and without end */
    size_t gap_count;
};

/* False when memory runs out. */
bool stretch_init(struct stretch *stretch);
void stretch_deinit(struct stretch *stretch);

static inline bool stretch_is_full(const struct stretch *stretch)
{
    return stretch->call_count == STRETCH_CAPACITY || stretch->work_count == STRETCH_CAPACITY ||
           stretch->look_count == STRETCH_CAPACITY;
}

/* Sorts it, and works out the gaps and when each call was reached. */
void stretch_settle(struct stretch *stretch);

/* The first look from this time on. It may be the end of the array. */
const struct host_look *stretch_look_from(const struct stretch *stretch, uint64_t time_ns);

/* Makes room. It keeps the calls from this one on, if that leaves enough. */
void stretch_advance(struct stretch *stretch, size_t first_kept);

#endif
