#include "report/words/step.h"

#include "support/words.h"

enum {
    ONE_LINE_PERCENT = 90, /* a line with this much of a cause stands for it */
    MIN_LINE_PERCENT = 10,
    MAX_NAMED_LINES = 3,
    SAME_PERCENT = 2,
    MOST_OF_RUN_PERCENT = 50,
};

/* The first serves where a framework has none. */
static const char *const remedies[][STEP_FRAMEWORK_COUNT] = {
    [STEP_HOST] = {"The data comes late: prepare it on other threads, or make that cheaper.",
                   "The data comes late: give the loader more workers, or make each sample "
                   "cheaper."},
    [STEP_SMALL_KERNELS] = {"Launch fewer and larger kernels, or replay them as a CUDA graph.",
                            "Launch fewer: a larger batch, foreach operators, torch.compile or "
                            "CUDA graphs.",
                            "Launch fewer: put more of the step under one jax.jit, or use a "
                            "larger batch."},
    [STEP_SYNC] = {"Wait less often, or wait for an earlier step's event while this one runs.",
                   "Keep values on the GPU and read them less often; upload with "
                   "non_blocking=True."},
    [STEP_PAGEABLE_COPY] = {"Use pinned host memory, and an asynchronous copy on another stream.",
                            "Use pinned memory with non_blocking=True, on another stream to hide "
                            "it all."},
    [STEP_ALLOCATION] =
        {"Allocate once and keep the buffers, or use cudaMallocAsync.",
         "Let the allocator keep its blocks: no empty_cache(), and steadier sizes."},
    [STEP_COLLECTIVE] = {"That is time on the network, or spent waiting for a slower rank."},
};

const char *profile_row_place(const struct profile_row *row)
{
    return row->key.location ? row->key.location : "an unknown line";
}

const char *percent_words(double percent, struct arena *arena)
{
    return percent > 0 && percent < 1 ? "under 1%" : words_format(arena, "%.0f%%", percent);
}

const char *step_headline(const struct steady_step *step, struct arena *arena)
{
    if (!step->count)
        return "There is no steady step: no launches repeat regularly for long";
    const char *pauses = step->pauses ? words_format(arena, ", less %s of %s",
                                                     step->pauses > 1 ? "pauses" : "a pause",
                                                     words_duration(arena, step->pause_ns))
                                      : "";
    double share = 100 * step->share_of_run;
    const char *part =
        share > 0 && share < MOST_OF_RUN_PERCENT
            ? words_format(arena, "; together %s of the run", percent_words(share, arena))
            : "";
    const char *time = words_format(arena, "A step takes %s (mean of %s%s%s)",
                                    words_duration(arena, step->mean_ns),
                                    words_count(arena, step->count), pauses, part);
    const char *about = step->is_shared ? "at least " : step->estimated ? "an estimated " : "";
    double idle = 100 * step_share(step, step->idle_ns);
    double collective = 100 * step_share(step, step->collective_ns);
    if (!step->knows_idle)
        return words_format(
            arena, "%s; too little of that was profiled to tell how busy the GPU is", time);
    if (!step_tells_idle(step))
        return words_format(
            arena, "%s; another process was on the GPU, which hides how busy this one kept it",
            time);
    if (step->gpu_bound)
        return words_format(arena, "%s and is GPU-bound: %s%.0f%% busy", time, about,
                            idle + collective < 100 ? 100 - idle - collective : 0);
    return words_format(
        arena, "%s, and the GPU is idle for %s%.0f%% of it%s", time, about, idle,
        collective >= 1 ? words_format(arena, " and in collectives for %.0f%%", collective) : "");
}

const char *copy_words(const struct copy_row *row, struct arena *arena)
{
    const char *size = words_bytes(arena, row->bytes / row->count);
    const char *memory = row->pageable ? "pageable" : "pinned";
    switch (row->direction) {
    case COPY_TO_DEVICE:
        return words_format(arena, "%s to the GPU from %s memory", size, memory);
    case COPY_TO_HOST:
        return words_format(arena, "%s from the GPU to %s memory", size, memory);
    case COPY_ON_DEVICE:
        return words_format(arena, "%s in GPU memory", size);
    case COPY_ON_HOST:
        return words_format(arena, "%s in host memory", size);
    default:
        return size;
    }
}

const char *bandwidth_words(const struct copy_row *row, uint64_t bandwidth, struct arena *arena)
{
    return bandwidth ? words_format(arena, "%s%s/s", row->measured ? "" : "~",
                                    words_bytes(arena, bandwidth))
                     : NULL;
}

/* "a.py:3", or "a.py:3 (60%), a.py:9 (25%) and 4 other lines". */
static const char *lines_words(const struct step_cost *cost, struct arena *arena)
{
    const struct step_line *lines = cost->lines.items;
    if (cost->lines.count == 1 || lines[0].ns >= cost->ns / 100 * ONE_LINE_PERCENT)
        return profile_row_place(lines[0].line);
    const char *list = "";
    size_t named = 0;
    for (; named < cost->lines.count && named < MAX_NAMED_LINES; named++) {
        double percent = 100 * (double)lines[named].ns / (double)cost->ns;
        if (named && percent < MIN_LINE_PERCENT)
            break;
        list = words_join(
            arena, list, named + 1 == cost->lines.count ? " and " : ", ",
            words_format(arena, "%s (%.0f%%)", profile_row_place(lines[named].line), percent));
    }
    if (named == cost->lines.count)
        return list;
    return words_format(
        arena, "%s and %s", list,
        words_counted(arena, cost->lines.count - named, "other line", "other lines"));
}

static const char *how_often(double calls, struct arena *arena)
{
    if (whole_number(calls) == 2)
        return ", twice a step";
    if (calls > 2)
        return words_format(arena, ", %s times a step", words_count(arena, whole_number(calls)));
    if (calls > 0 && calls < 0.67)
        return words_format(arena, ", once in %s steps",
                            words_count(arena, whole_number(1 / calls)));
    return "";
}

static const char *slow_copy_words(const struct step_cost *cost, struct arena *arena)
{
    const char *bandwidth = bandwidth_words(cost->copy, cost->bandwidth, arena);
    const char *what = cost->copy ? copy_words(cost->copy, arena) : "pageable memory";
    return bandwidth ? words_format(arena, "%s (%s)", what, bandwidth) : what;
}

const char *cost_words(const struct step_cost *cost, struct arena *arena)
{
    const char *lines = lines_words(cost, arena), *often = how_often(cost->calls, arena);
    switch (cost->cause) {
    case STEP_HOST:
        if (!cost->stood_at)
            return words_format(arena, "the host is elsewhere before %s", lines);
        return words_format(arena, "the host is elsewhere before %s, mostly %s", lines,
                            cost->stood_at == cost->lines.items->line
                                ? "at that line"
                                : words_format(arena, "at %s", profile_row_place(cost->stood_at)));
    case STEP_SMALL_KERNELS:
        return words_format(arena, "the host cannot launch %s fast enough at %s",
                            cost->is_of_graphs ? "graphs" : "small kernels", lines);
    case STEP_SYNC:
        return words_format(arena, "the host waits for the GPU at %s%s", lines, often);
    case STEP_PAGEABLE_COPY:
        return words_format(arena, "a copy of %s at %s%s", slow_copy_words(cost, arena), lines,
                            often);
    case STEP_ALLOCATION:
        return words_format(arena, "memory is allocated or freed at %s%s", lines, often);
    default:
        return words_format(arena, "the GPU runs only a collective from %s", lines);
    }
}

const char *cost_advice(const struct steady_step *step, const struct step_cost *cost,
                        struct arena *arena)
{
    if (cost->is_of_graphs && !step->estimated)
        return "Timing slows the launch of a graph: see whether the default tier agrees.";
    /* XLA makes its graphs by itself. */
    if (cost->has_replays && step->framework != STEP_JAX)
        return "Put more work in each graph: a larger batch, or more of the step.";
    if (cost->is_compiled)
        return "Launch fewer: a larger batch, or torch.compile(mode=\"reduce-overhead\").";
    if (cost->stood_at && !cost->stood_in_loader)
        return words_format(arena,
                            "Make the host code at %s cheaper, or run it ahead on another thread.",
                            profile_row_place(cost->stood_at));
    if (cost->cause == STEP_HOST && !cost->ends_in_uploads && !cost->stood_in_loader) {
        const char *place = profile_row_place(cost->lines.items->line);
        if (cost->after && cost->after->key.location)
            return words_format(arena, "Profile the host code between %s and %s.",
                                cost->after->key.location, place);
        return words_format(arena, "Profile the host code before %s.", place);
    }
    const char *const *advice = remedies[cost->cause];
    return advice[step->framework] ? advice[step->framework] : advice[STEP_PLAIN_CUDA];
}

static const char *ratio_words(uint64_t before_ns, uint64_t after_ns, struct arena *arena)
{
    if (!before_ns || !after_ns)
        return "";
    double ratio = (double)after_ns / (double)before_ns, percent = 100 * (ratio - 1);
    if (percent > -SAME_PERCENT && percent < SAME_PERCENT)
        return ": about the same";
    if (ratio >= 2)
        return words_format(arena, ": %.1f times as long", ratio);
    return words_format(arena, ": %.0f%% %s", ratio > 1 ? percent : -percent,
                        ratio > 1 ? "longer" : "shorter");
}

const char *comparison_headline(const struct run_comparison *comparison, struct arena *arena)
{
    const struct steady_step *before = comparison->steps[BEFORE], *after = comparison->steps[AFTER];
    uint64_t before_ns = comparison->whole_ns[BEFORE], after_ns = comparison->whole_ns[AFTER];
    bool per_step = comparison->per_step;
    const char *text = words_format(
        arena, "%s went from %s to %s%s.", per_step ? "A step" : "The whole run's GPU time",
        words_duration(arena, before_ns), words_duration(arena, after_ns),
        ratio_words(before_ns, after_ns, arena));
    const struct wall_clock *const *walls = comparison->walls;
    if (comparison->compares_walls)
        text = words_format(arena, "%s The run went from %s to %s.", text,
                            words_duration(arena, walls[BEFORE]->total_ns),
                            words_duration(arena, walls[AFTER]->total_ns));
    if (comparison->compares_walls && !per_step && !walls[BEFORE]->is_shared &&
        !walls[AFTER]->is_shared)
        text =
            words_format(arena, "%s The GPU's idle share went from about %.0f%% to %.0f%%.", text,
                         100 * wall_idle_share(walls[BEFORE]), 100 * wall_idle_share(walls[AFTER]));
    if (per_step && whole_number(before->launches) != whole_number(after->launches))
        text = words_format(arena, "%s Its launches went from %s to %s.", text,
                            words_count(arena, whole_number(before->launches)),
                            words_count(arena, whole_number(after->launches)));
    if (per_step && step_tells_idle(before) && step_tells_idle(after))
        text = words_format(
            arena, "%s The GPU's idle share went from %s%.0f%% to %s%.0f%%.", text,
            before->estimated ? "about " : "", 100 * step_share(before, before->idle_ns),
            after->estimated ? "about " : "", 100 * step_share(after, after->idle_ns));
    return text;
}

const char *comparison_caveat(const struct run_comparison *comparison)
{
    if (comparison->steps[BEFORE]->is_shared || comparison->steps[AFTER]->is_shared)
        return "A run shared its GPU with another process, so its GPU times include waiting for "
               "that.";
    if (comparison->tiers_differ)
        return "The runs have different tiers. Timing slows a step of small kernels, and sampling "
               "only estimates them.";
    if (comparison->is_partial)
        return "Only part of a run was profiled, so its GPU times are too small.";
    if (!comparison->per_step)
        return "Both need a steady step for steps to be compared. These figures include warm-up, "
               "and grow with a run's length.";
    return NULL;
}
