/*
 * A call that holds the host costs more than the idle time inside it. Without it the host would
 * have run ahead by as long as it waited, and that lead would have hidden as much of its own later
 * work. Causes overlap in this way, so each is priced as if the costlier ones were gone.
 */
#include "analyze/steps/causes.h"

#include <stdlib.h>

#define MIN_STEADY_NS (10 * NS_PER_MS)
/* Fewer ticks than this leave the idle share uncertain by more than a few points. */
#define MIN_SAMPLED_NS (100 * NS_PER_MS)

enum {
    GPU_BOUND_PERCENT = 90,
    MIN_COST_PERCENT = 3,
};

/* Mending either would do, and the wait is the easier to mend. */
#define WAIT_PREFERENCE 1.25

typedef ARRAY(struct idle_account *) account_list;

/* The accounts of one cause. */
struct cause_total {
    account_list accounts;
    bool is_priced;
};

const char *step_cause_name(enum step_cause cause)
{
    static const char *const names[] = {
        [STEP_HOST] = "host",
        [STEP_SMALL_KERNELS] = "small-kernels",
        [STEP_SYNC] = "sync",
        [STEP_PAGEABLE_COPY] = "pageable-copy",
        [STEP_ALLOCATION] = "allocation",
        [STEP_COLLECTIVE] = "collective",
    };
    return names[cause];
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

/* From the account of its costliest line. */
static void add_operands(struct step_cost *cost, const struct idle_account *first,
                         const struct copies *copies)
{
    cost->has_replays = first->replays;
    cost->is_of_graphs = first->cause == STEP_SMALL_KERNELS && first->replays > first->calls / 2;
    cost->is_compiled = first->compiled > first->calls / 2;
    cost->ends_in_uploads = first->upload_ns > first->idle_ns / 2;
    cost->after = first->after == first->line ? NULL : first->after;
    cost->stood_at = first->stood.line;
    cost->stood_in_loader = first->stood.activity.kind == ACTIVITY_LOADING_DATA;
    cost->copy = first->copy;
    cost->bandwidth = first->copy ? copies_bandwidth(copies, first->copy) : 0;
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
                       struct arena *arena)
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
        add_operands(&cost, totals[cause].accounts.items[0], copies);
        (void)array_append(arena, &step->costs, cost);
    }
}

void causes_conclude(struct steady_step *step, struct phase *phase, const struct copies *copies,
                     enum step_framework framework, struct arena *arena)
{
    if (!phase || phase->steps < STEP_MIN_COUNT || phase->total_ns < MIN_STEADY_NS) {
        *step = (struct steady_step){.was_sought = true};
        return;
    }
    *step = (struct steady_step){
        .was_sought = true,
        .framework = framework,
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
        find_costs(step, phase, copies, arena);
}
