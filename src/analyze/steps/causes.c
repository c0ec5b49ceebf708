/*
 * A call that holds the host costs more than the idle time inside it. Without it the host would
 * have run ahead by as long as it waited, and that lead would have hidden as much of its own later
 * work. Causes overlap in this way, so each is priced as if the costlier ones were gone.
 */
#include "analyze/steps/causes.h"

#include "analyze/common/words.h"

#include <stdlib.h>

#define MIN_STEADY_NS (10 * NS_PER_MS)
/* Fewer ticks than this leave the idle share uncertain by more than a few points. */
#define MIN_SAMPLED_NS (100 * NS_PER_MS)

enum {
    GPU_BOUND_PERCENT = 90,
    MIN_COST_PERCENT = 3,
    ONE_LINE_PERCENT = 90, /* a line with this much of a cause stands for it */
    MIN_LINE_PERCENT = 10,
    MAX_NAMED_LINES = 3,
};

/* Mending either would do, and the wait is the easier to mend. */
#define WAIT_PREFERENCE 1.25

static const struct {
    const char *name;
    const char *advice[STEP_FRAMEWORK_COUNT]; /* the first serves where another has none */
} causes[] = {
    [STEP_HOST] = {"host",
                   {"The data comes late: prepare it on other threads, or make that cheaper.",
                    "The data comes late: give the loader more workers, or make each sample "
                    "cheaper."}},
    [STEP_SMALL_KERNELS] = {"small-kernels",
                            {"Launch fewer and larger kernels, or replay them as a CUDA graph.",
                             "Launch fewer: a larger batch, foreach operators, torch.compile or "
                             "CUDA graphs.",
                             "Launch fewer: put more of the step under one jax.jit, or use a "
                             "larger batch."}},
    [STEP_SYNC] = {"sync",
                   {"Wait less often, or wait for an earlier step's event while this one runs.",
                    "Keep values on the GPU and read them less often; upload with "
                    "non_blocking=True."}},
    [STEP_PAGEABLE_COPY] = {"pageable-copy",
                            {"Use pinned host memory, and an asynchronous copy on another stream.",
                             "Use pinned memory with non_blocking=True, on another stream to hide "
                             "it all."}},
    [STEP_ALLOCATION] =
        {"allocation",
         {"Allocate once and keep the buffers, or use cudaMallocAsync.",
          "Let the allocator keep its blocks: no empty_cache(), and steadier sizes."}},
    [STEP_COLLECTIVE] = {"collective",
                         {"That is time on the network, or spent waiting for a slower rank."}},
};

typedef ARRAY(struct idle_account *) account_list;

/* The accounts of one cause. */
struct cause_total {
    account_list accounts;
    bool is_priced;
};

const char *step_cause_name(enum step_cause cause)
{
    return causes[cause].name;
}

static bool holds_host(enum step_cause cause)
{
    return cause == STEP_SYNC || cause == STEP_PAGEABLE_COPY || cause == STEP_ALLOCATION;
}

static double lead_of(const struct idle_account *account)
{
    return holds_host(account->cause) && account->blocked_ns > account->idle_ns
               ? account->blocked_ns - account->idle_ns
               : 0;
}

static double idle_of(const struct idle_account *account)
{
    return account->idle_ns;
}

static double hideable_of(const struct idle_account *account)
{
    return account->hideable_ns;
}

static double sum_of(const struct cause_total *total, double (*figure)(const struct idle_account *))
{
    double sum = 0;
    array_for_each(account, &total->accounts)
        sum += figure(*account);
    return sum;
}

static double hideable_left(const struct cause_total *totals)
{
    double sum = 0;
    for (size_t i = 0; i < STEP_CAUSE_COUNT; i++)
        sum += totals[i].is_priced ? 0 : sum_of(&totals[i], hideable_of);
    return sum;
}

static double would_hide(const struct cause_total *totals, enum step_cause cause)
{
    double lead_ns = sum_of(&totals[cause], lead_of), hideable_ns = hideable_left(totals);
    return lead_ns < hideable_ns ? lead_ns : hideable_ns;
}

static enum step_cause costliest_left(const struct cause_total *totals)
{
    enum step_cause best = STEP_HOST;
    double best_ns = -1;
    for (enum step_cause cause = 0; cause < STEP_CAUSE_COUNT; cause++) {
        /* No remedy removes the gaps that lie between kernels even in a full queue. */
        double ns = sum_of(&totals[cause], cause == STEP_SMALL_KERNELS ? hideable_of : idle_of) +
                    WAIT_PREFERENCE * would_hide(totals, cause);
        if (!totals[cause].is_priced && ns > best_ns) {
            best = cause;
            best_ns = ns;
        }
    }
    return best;
}

/* Moves the idle time that this cause's lead would have hidden to its lines. */
static void price(struct cause_total *totals, enum step_cause cause)
{
    double hidden_ns = would_hide(totals, cause);
    if (hidden_ns > 0) {
        double of_lead = hidden_ns / sum_of(&totals[cause], lead_of);
        double of_hideable = hidden_ns / hideable_left(totals);
        array_for_each(account, &totals[cause].accounts)
            (*account)->idle_ns += of_lead * lead_of(*account);
        for (size_t i = 0; i < STEP_CAUSE_COUNT; i++) {
            array_for_each(account, &totals[i].accounts) {
                double moved_ns = totals[i].is_priced ? 0 : of_hideable * (*account)->hideable_ns;
                (*account)->idle_ns -= moved_ns;
                (*account)->hideable_ns -= moved_ns;
            }
        }
    }
    totals[cause].is_priced = true;
}

static int compare_accounts(const void *left, const void *right)
{
    const struct idle_account *a = *(struct idle_account *const *)left;
    const struct idle_account *b = *(struct idle_account *const *)right;
    if (a->idle_ns > b->idle_ns || a->idle_ns < b->idle_ns)
        return a->idle_ns > b->idle_ns ? -1 : 1;
    return (a->line->number > b->line->number) - (a->line->number < b->line->number);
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

static const char *copy_text(const struct copies *copies, const struct copy_row *copy,
                             struct arena *arena)
{
    const char *bandwidth = copy ? copies_bandwidth_words(copies, copy, arena) : NULL;
    const char *what = copy ? copy_words(copy, arena) : "pageable memory";
    return bandwidth ? words_format(arena, "%s (%s)", what, bandwidth) : what;
}

static bool is_of_graphs(const struct idle_account *account)
{
    return account->cause == STEP_SMALL_KERNELS && account->replays > account->calls / 2;
}

static const char *cost_text(const struct step_cost *cost, const struct idle_account *first,
                             const struct copies *copies, struct arena *arena)
{
    const char *lines = lines_words(cost, arena), *often = how_often(cost->calls, arena);
    switch (cost->cause) {
    case STEP_HOST:
        return words_format(arena, "the host is elsewhere before %s", lines);
    case STEP_SMALL_KERNELS:
        return words_format(arena, "the host cannot launch %s fast enough at %s",
                            is_of_graphs(first) ? "graphs" : "small kernels", lines);
    case STEP_SYNC:
        return words_format(arena, "the host waits for the GPU at %s%s", lines, often);
    case STEP_PAGEABLE_COPY:
        return words_format(arena, "a copy of %s at %s%s", copy_text(copies, first->copy, arena),
                            lines, often);
    case STEP_ALLOCATION:
        return words_format(arena, "memory is allocated or freed at %s%s", lines, often);
    default:
        return words_format(arena, "the GPU runs only a collective from %s", lines);
    }
}

static const char *advice_for(const struct idle_account *first, enum step_framework framework,
                              bool timed, struct arena *arena)
{
    if (is_of_graphs(first) && timed)
        return "Timing slows the launch of a graph: see whether the default tier agrees.";
    /* XLA makes its graphs by itself. */
    if (first->replays && framework != STEP_JAX)
        return "Put more work in each graph: a larger batch, or more of the step.";
    if (first->compiled > first->calls / 2)
        return "Launch fewer: a larger batch, or torch.compile(mode=\"reduce-overhead\").";
    if (first->cause == STEP_HOST && first->upload_ns <= first->idle_ns / 2) {
        const char *place = profile_row_place(first->line);
        const char *where =
            first->after == first->line || !first->after->key.location
                ? words_format(arena, "before %s", place)
                : words_format(arena, "between %s and %s", first->after->key.location, place);
        return words_format(arena, "Profile the host code %s.", where);
    }
    const char *const *advice = causes[first->cause].advice;
    return advice[framework] ? advice[framework] : advice[STEP_PLAIN_CUDA];
}

/* What the accounts are multiplied by to give one mean step. */
struct step_scale {
    double time;
    double calls;
};

static struct step_cost cost_of(enum step_cause cause, struct cause_total *total,
                                struct step_scale scale, struct arena *arena)
{
    struct step_cost cost = {.cause = cause};
    if (total->accounts.count)
        qsort(total->accounts.items, total->accounts.count, sizeof(*total->accounts.items),
              compare_accounts);
    array_for_each(account, &total->accounts) {
        struct step_line line = {(*account)->line, whole_number((*account)->idle_ns * scale.time),
                                 (double)(*account)->calls * scale.calls};
        if (line.ns && array_append(arena, &cost.lines, line)) {
            cost.ns += line.ns;
            cost.calls += line.calls;
        }
    }
    return cost;
}

static void find_costs(struct steady_step *step, struct phase *phase, const struct copies *copies,
                       enum step_framework framework, struct arena *arena)
{
    struct cause_total totals[STEP_CAUSE_COUNT] = {0};
    double all_ns = 0;
    map_for_each(entry, &phase->accounts) {
        struct idle_account *account = entry->pointer;
        (void)array_append(arena, &totals[account->cause].accounts, account);
        all_ns += account->idle_ns;
    }
    /* Counting ticks can give a little more than the whole. */
    double whole_ns = all_ns > (double)phase->watched_ns ? all_ns : (double)phase->watched_ns;
    struct step_scale scale = {(double)step->mean_ns / whole_ns, 1 / (double)phase->watched_steps};
    double collective_ns = sum_of(&totals[STEP_COLLECTIVE], idle_of);
    step->collective_ns = whole_number(collective_ns * scale.time);
    step->idle_ns = whole_number((all_ns - collective_ns) * scale.time);
    step->gpu_bound = 100 * all_ns <= (100 - GPU_BOUND_PERCENT) * whole_ns;

    for (size_t i = 0; i < STEP_CAUSE_COUNT && !step->gpu_bound; i++) {
        enum step_cause cause = costliest_left(totals);
        price(totals, cause);
        struct step_cost cost = cost_of(cause, &totals[cause], scale, arena);
        if (!cost.lines.count || 100 * step_share(step, cost.ns) < MIN_COST_PERCENT)
            continue;
        const struct idle_account *first = totals[cause].accounts.items[0];
        cost.text = cost_text(&cost, first, copies, arena);
        cost.advice = advice_for(first, framework, !step->estimated, arena);
        (void)array_append(arena, &step->costs, cost);
    }
}

static const char *headline_of(const struct steady_step *step, struct arena *arena)
{
    const char *pauses = step->pauses ? words_format(arena, ", less %s of %s",
                                                     step->pauses > 1 ? "pauses" : "a pause",
                                                     words_duration(arena, step->pause_ns))
                                      : "";
    const char *time =
        words_format(arena, "A step takes %s (mean of %s%s)", words_duration(arena, step->mean_ns),
                     words_count(arena, step->count), pauses);
    const char *about = step->estimated ? "an estimated " : "";
    double idle = 100 * step_share(step, step->idle_ns);
    double collective = 100 * step_share(step, step->collective_ns);
    if (!step->knows_idle)
        return words_format(
            arena, "%s; too little of that was profiled to tell how busy the GPU is", time);
    if (step->gpu_bound)
        return words_format(arena, "%s and is GPU-bound: %s%.0f%% busy", time, about,
                            idle + collective < 100 ? 100 - idle - collective : 0);
    return words_format(
        arena, "%s, and the GPU is idle for %s%.0f%% of it%s", time, about, idle,
        collective >= 1 ? words_format(arena, " and in collectives for %.0f%%", collective) : "");
}

void causes_conclude(struct steady_step *step, struct phase *phase, const struct copies *copies,
                     enum step_framework framework, struct arena *arena)
{
    if (!phase || phase->steps < STEP_MIN_COUNT || phase->total_ns < MIN_STEADY_NS) {
        *step = (struct steady_step){
            .headline = "There is no steady step: no launches repeat regularly for long"};
        return;
    }
    *step = (struct steady_step){
        .count = phase->steps,
        .mean_ns = phase->total_ns / phase->steps,
        .from_ns = phase->from_ns,
        .until_ns = phase->until_ns,
        .left_out = phase->left_out,
        .pauses = phase->pauses,
        .pause_ns = phase->pause_ns,
        .launches = (double)phase->launches / (double)phase->steps,
        .marker = phase->marker->line,
        .knows_idle = phase->watched_steps >= STEP_MIN_COUNT - 1 && phase->watched_ns &&
                      (phase->watched_ns >= MIN_SAMPLED_NS || !phase->sampled_ns),
        .estimated = phase->sampled_ns,
        .points = {phase->points, phase->point_count, 0},
    };
    if (step->knows_idle)
        find_costs(step, phase, copies, framework, arena);
    step->headline = headline_of(step, arena);
}
