/*
 * A call is regular if about as many others come between each two of its occurrences. Layers,
 * steps and epochs all give such calls, and they are told apart by how many kernels share a period.
 */
#include "analyze/steps/period.h"

#include <stdlib.h>

enum {
    GAP_SAMPLES = 31,
    REGULAR_PERCENT = 60,  /* of a call's gaps must be of its usual length */
    WHOLE_PERCENT = 70,    /* of its time, for a loop that is often interrupted */
    MIN_SHARE_OF_RUN = 10, /* in percent of the time; a loop with less is no step */
    FEW_KERNELS = 4,       /* a loop of so few, inside another, is a part of its step */
    OCCASIONAL_FACTOR = 3, /* a longer period with so many times fewer is logging, say */
    MAX_LAYERS = 128,
    KERNELS_FOR_A_GRAPH = 8, /* so that one replay can be a step */
};

struct recurrence {
    struct call_source *source;
    uint32_t *positions; /* of its calls */
    size_t count;
    size_t period; /* in calls */
    size_t regular_gaps;
    uint64_t covered_ns; /* by those */
};

/* Of the calls up to one, itself included. */
struct running_counts {
    uint32_t novel;
    uint32_t launches;
};

static bool is_about(size_t calls, size_t usual)
{
    return 2 * calls <= 3 * usual && 2 * usual <= 3 * calls;
}

static int compare_sizes(const void *left, const void *right)
{
    size_t a = *(const size_t *)left, b = *(const size_t *)right;
    return (a > b) - (a < b);
}

/* The median of a sample. Even strides could fall in with the number of layers. */
static size_t usual_gap(const struct recurrence *recurrence)
{
    size_t gaps[GAP_SAMPLES], all = recurrence->count - 1;
    size_t count = all < GAP_SAMPLES ? all : GAP_SAMPLES;
    for (size_t i = 0; i < count; i++) {
        size_t at = all == count ? i : hash_mix(0, i) % all;
        gaps[i] = recurrence->positions[at + 1] - recurrence->positions[at];
    }
    qsort(gaps, count, sizeof(*gaps), compare_sizes);
    return gaps[count / 2];
}

static bool is_regular(struct recurrence *recurrence, const struct host_call *calls,
                       const struct running_counts *counts)
{
    if (recurrence->count <= STEP_MIN_COUNT)
        return false;
    recurrence->period = usual_gap(recurrence);
    size_t warm_gaps = 0;
    uint64_t warm_ns = 0;
    for (size_t i = 1; i < recurrence->count; i++) {
        uint32_t from = recurrence->positions[i - 1], to = recurrence->positions[i];
        if (calls[from].is_novel || counts[to].novel != counts[from].novel)
            continue;
        uint64_t ns = calls[to].reached_ns - calls[from].reached_ns;
        warm_gaps++;
        warm_ns += ns;
        if (is_about(to - from, recurrence->period) &&
            counts[to].launches != counts[from].launches) {
            recurrence->regular_gaps++;
            recurrence->covered_ns += ns;
        }
    }
    /* Layers come in short runs with much else between, even in a run of too few steps. */
    bool is_part = MAX_LAYERS * (warm_gaps - recurrence->regular_gaps) > warm_gaps &&
                   recurrence->covered_ns < warm_ns / 100 * WHOLE_PERCENT;
    return !is_part && recurrence->regular_gaps >= STEP_MIN_COUNT &&
           100 * recurrence->regular_gaps >= REGULAR_PERCENT * warm_gaps;
}

/* By the source's number. NULL when the arena refuses. */
static struct recurrence *group_by_source(const struct stretch *stretch, size_t source_count,
                                          struct arena *scratch)
{
    struct recurrence *all = arena_alloc(scratch, source_count + 1, sizeof(*all));
    uint32_t *positions = arena_alloc(scratch, stretch->settled_count, sizeof(*positions));
    if (!all || !positions)
        return NULL;
    for (size_t i = 0; i < stretch->settled_count; i++)
        all[stretch->calls[i].source->number].count++;
    for (size_t i = 0; i <= source_count; i++) {
        all[i].positions = positions;
        positions += all[i].count;
        all[i].count = 0;
    }
    for (size_t i = 0; i < stretch->settled_count; i++) {
        struct recurrence *recurrence = &all[stretch->calls[i].source->number];
        recurrence->source = stretch->calls[i].source;
        recurrence->positions[recurrence->count++] = (uint32_t)i;
    }
    return all;
}

static size_t covered_calls(const struct recurrence *recurrence)
{
    return recurrence->regular_gaps * recurrence->period;
}

/* Leaves out the loops of other, smaller parts of the run. Gives how many remain. */
static size_t keep_large(struct recurrence *regular, size_t count, uint64_t warm_ns)
{
    uint64_t most_ns = 0;
    size_t most_calls = 0, kept = 0;
    for (size_t i = 0; i < count; i++) {
        most_ns = regular[i].covered_ns > most_ns ? regular[i].covered_ns : most_ns;
        if (covered_calls(&regular[i]) > most_calls)
            most_calls = covered_calls(&regular[i]);
    }
    for (size_t i = 0; i < count; i++) {
        if ((regular[i].covered_ns >= most_ns / 2 ||
             covered_calls(&regular[i]) >= most_calls / 2) &&
            regular[i].covered_ns >= warm_ns / 100 * MIN_SHARE_OF_RUN)
            regular[kept++] = regular[i];
    }
    return kept;
}

static int compare_periods(const void *left, const void *right)
{
    const struct recurrence *a = left, *b = right;
    if (a->period != b->period)
        return a->period < b->period ? -1 : 1;
    return (a->positions[0] > b->positions[0]) - (a->positions[0] < b->positions[0]);
}

/*
 * A marker stays from one stretch to the next. A call with no line makes a poor one, since set-up
 * may make the same. Otherwise the step's first call is the natural one.
 */
static bool marks_better(const struct recurrence *one, const struct recurrence *other)
{
    if (!one->source->phase != !other->source->phase)
        return one->source->phase;
    if (!one->source->line->key.location != !other->source->line->key.location)
        return one->source->line->key.location;
    size_t slack = 1 + other->regular_gaps / 50;
    if (one->regular_gaps > other->regular_gaps + slack ||
        one->regular_gaps + slack < other->regular_gaps)
        return one->regular_gaps > other->regular_gaps;
    return one->positions[0] < other->positions[0];
}

static size_t kernels_of(const struct call_source *source)
{
    return source->kind == GTRACE_KIND_GRAPH_LAUNCH ? KERNELS_FOR_A_GRAPH
                                                    : source->kind == GTRACE_KIND_LAUNCH;
}

/* What the calls of about one period have among them. */
struct loop_level {
    struct period period;
    size_t kernels;
    bool uploads;
};

/* New data comes once a step, so a few rounds of a loop that takes none are layers. */
static bool is_step_around(const struct loop_level *outer, const struct loop_level *inner)
{
    return inner->kernels <= FEW_KERNELS || OCCASIONAL_FACTOR * outer->kernels >= inner->kernels ||
           (outer->uploads && !inner->uploads &&
            outer->period.calls <= MAX_LAYERS * inner->period.calls);
}

static struct period choose(const struct recurrence *sorted, size_t count)
{
    struct loop_level chosen = {0};
    for (size_t first = 0, end; first < count; first = end) {
        const struct recurrence *best = &sorted[first];
        struct loop_level level = {0};
        for (end = first; end < count && is_about(sorted[end].period, sorted[first].period);
             end++) {
            level.kernels += kernels_of(sorted[end].source);
            level.uploads |= sorted[end].source->uploads;
            best = marks_better(&sorted[end], best) ? &sorted[end] : best;
        }
        level.period = (struct period){best->source, best->period};
        if (is_step_around(&level, &chosen))
            chosen = (struct loop_level){
                level.period, level.kernels > chosen.kernels ? level.kernels : chosen.kernels,
                level.uploads || chosen.uploads};
    }
    return chosen.period;
}

struct period period_find(const struct stretch *stretch, size_t source_count, struct arena *scratch)
{
    const struct host_call *calls = stretch->calls;
    if (!stretch->settled_count)
        return (struct period){0};
    struct recurrence *all = group_by_source(stretch, source_count, scratch);
    struct running_counts *counts = arena_alloc(scratch, stretch->settled_count, sizeof(*counts));
    if (!all || !counts)
        return (struct period){0};

    /* Start-up and compilation end in a call that was not made before. */
    uint64_t warm_ns = 0;
    for (size_t i = 1; i < stretch->settled_count; i++) {
        counts[i].novel = counts[i - 1].novel + calls[i].is_novel;
        counts[i].launches = counts[i - 1].launches + source_launches(calls[i].source);
        if (!calls[i].is_novel)
            warm_ns += calls[i].reached_ns - calls[i - 1].reached_ns;
    }
    size_t count = 0;
    for (size_t i = 1; i <= source_count; i++) {
        if (is_regular(&all[i], calls, counts))
            all[count++] = all[i];
    }
    count = keep_large(all, count, warm_ns);
    qsort(all, count, sizeof(*all), compare_periods);
    return choose(all, count);
}
