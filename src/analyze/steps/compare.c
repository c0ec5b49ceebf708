#include "analyze/steps/compare.h"

#include <stdlib.h>
#include <sys/param.h>

#define LOOK_ERROR_NS (5.0 * NS_PER_MS)
#define MOST_OF_RUN 0.5

enum {
    DEVIATIONS = 3,
    MIN_CHANGE_PERCENT = 1,  /* of the step, or of all GPU time */
    SAMPLING_BIAS_NS = 1000, /* of each launch; it depends on how fast the host's queries are */
};

/* A list of changes that is being built. */
struct change_table {
    change_list *list;
    struct map positions; /* plus one, by name */
    struct arena *arena;
};

static void change_table_deinit(struct change_table *table)
{
    map_deinit(&table->positions);
}

struct profile_window compare_window(const struct steady_step *own, const struct steady_step *other)
{
    return own->count && other->count ? (struct profile_window){own->from_ns, own->until_ns}
                                      : (struct profile_window){0};
}

/* The folder is no part of a line's name, since two runs are often of two copies of the code. */
static void add_time(struct change_table *table, struct change wanted, size_t side, double ns,
                     double variance)
{
    const struct profile_key *name = &wanted.row->key;
    uint64_t key = hash_text(hash_text(hash_text(0, wanted.cause), name->name), name->location);
    uint64_t position = map_get(&table->positions, key);
    if (!position) {
        if (!array_append(table->arena, table->list, wanted))
            return;
        position = table->list->count;
        table->arena->failed |= !map_put(&table->positions, key, position);
    }
    struct change *change = &table->list->items[position - 1];
    change->ns[side] += whole_number(ns);
    change->variance += variance;
}

/* A count of ticks varies as its square root. */
static double variance_of(double sampled_ns, double steps)
{
    return sampled_ns * TRACE_TICK_NS / (steps * steps);
}

static void add_profile(struct change_table *table, const struct profile *profile, size_t side,
                        double steps)
{
    for (size_t i = 0; i < profile->work.count; i++) {
        const struct profile_row *row = profile->work.rows[i];
        double bias_ns = profile->measured ? 0 : SAMPLING_BIAS_NS * (double)row->calls / steps;
        if (profile_row_ns(row))
            add_time(table, (struct change){.row = row}, side, (double)profile_row_ns(row) / steps,
                     variance_of((double)row->sampled_ns, steps) + bias_ns * bias_ns);
    }
}

static void add_idle(struct change_table *table, const struct steady_step *step, size_t side)
{
    double steps = (double)step->count;
    array_for_each(cost, &step->costs) {
        array_for_each(line, &cost->lines) {
            add_time(table,
                     (struct change){.row = line->line, .cause = step_cause_name(cost->cause)},
                     side, (double)line->ns,
                     step->estimated ? variance_of((double)line->ns * steps, steps) : 0);
        }
    }
}

/* Each pause or compilation may be off by a look. */
static void add_wall(struct change_table *table, const struct wall_clock *wall, size_t side)
{
    for (const struct wall_part *part = wall->parts; part < wall->parts + WALL_KIND_COUNT; part++) {
        array_for_each(entry, &part->lines) {
            const struct wall_line *line = *entry;
            double ns = (double)line->ns;
            add_time(table,
                     (struct change){.row = line->line ? line->line : line->before,
                                     .cause = wall_kind_name(part->kind)},
                     side, ns, LOOK_ERROR_NS * LOOK_ERROR_NS * (double)MAX(line->count, 1));
        }
    }
}

static uint64_t size_of(const struct change *change)
{
    const uint64_t *ns = change->ns;
    return ns[AFTER] > ns[BEFORE] ? ns[AFTER] - ns[BEFORE] : ns[BEFORE] - ns[AFTER];
}

static int compare_changes(const void *left, const void *right)
{
    const struct change *a = left, *b = right;
    if (size_of(a) != size_of(b))
        return size_of(a) > size_of(b) ? -1 : 1;
    return (a->row->number > b->row->number) - (a->row->number < b->row->number);
}

static void rank_changes(change_list *list, uint64_t whole_ns)
{
    array_for_each(change, list) {
        double size = (double)size_of(change);
        change->is_significant = size * size > DEVIATIONS * DEVIATIONS * change->variance &&
                                 100 * size >= MIN_CHANGE_PERCENT * (double)whole_ns;
    }
    if (list->count)
        qsort(list->items, list->count, sizeof(*list->items), compare_changes);
}

static uint64_t whole_of(const struct compared_run *run, bool per_step)
{
    return per_step ? run->step->mean_ns : run->kernels->sampled_ns + run->kernels->measured_ns;
}

void compare_runs(struct run_comparison *comparison, const struct compared_run runs[SIDES],
                  struct arena *arena)
{
    bool per_step = runs[BEFORE].step->count && runs[AFTER].step->count;
    *comparison = (struct run_comparison){
        .per_step = per_step,
        .estimated = !runs[BEFORE].kernels->measured || !runs[AFTER].kernels->measured,
        .tiers_differ = runs[BEFORE].kernels->measured != runs[AFTER].kernels->measured,
        .is_partial = runs[BEFORE].kernels->options.partial || runs[AFTER].kernels->options.partial,
        .steps = {runs[BEFORE].step, runs[AFTER].step},
        .walls = {runs[BEFORE].wall, runs[AFTER].wall},
        .compares_walls =
            runs[BEFORE].wall->total_ns && runs[AFTER].wall->total_ns &&
            MIN(runs[BEFORE].step->share_of_run, runs[AFTER].step->share_of_run) < MOST_OF_RUN,
        .whole_ns = {whole_of(&runs[BEFORE], per_step), whole_of(&runs[AFTER], per_step)},
    };
    CLEANUP(change_table_deinit) struct change_table idle = {&comparison->idle, .arena = arena};
    CLEANUP(change_table_deinit) struct change_table lines = {&comparison->lines, .arena = arena};
    CLEANUP(change_table_deinit)
    struct change_table kernels = {&comparison->kernels, .arena = arena};
    CLEANUP(change_table_deinit)
    struct change_table walls = {&comparison->outside_steps, .arena = arena};
    uint64_t whole_ns = MAX(comparison->whole_ns[BEFORE], comparison->whole_ns[AFTER]);
    for (size_t side = 0; side < SIDES; side++) {
        const struct steady_step *step = runs[side].step;
        double steps = per_step ? (double)(step->count + step->left_out) : 1;
        add_profile(&lines, runs[side].lines, side, steps);
        add_profile(&kernels, runs[side].kernels, side, steps);
        if (runs[BEFORE].step->knows_idle && runs[AFTER].step->knows_idle)
            add_idle(&idle, step, side);
        if (comparison->compares_walls)
            add_wall(&walls, runs[side].wall, side);
    }
    rank_changes(&comparison->outside_steps,
                 MAX(runs[BEFORE].wall->total_ns, runs[AFTER].wall->total_ns));
    rank_changes(&comparison->idle, whole_ns);
    rank_changes(&comparison->lines, whole_ns);
    rank_changes(&comparison->kernels, whole_ns);
}
