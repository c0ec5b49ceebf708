#include "analyze/steps/phase.h"

#include "trace/lookup.h"

/* A framework spends up to this long between two launches. Any longer, the host is elsewhere. */
#define ELSEWHERE_NS (250 * NS_PER_US)
/* A step this far from any sample or span was outside the profiled part of the run. */
#define PROFILE_REACH_NS (50 * NS_PER_MS)
#define MIN_PAUSE_NS (5 * NS_PER_MS)

enum {
    SLOW_COPY_BYTES = 256 << 10,
    OTHER_WORK_FACTOR = 4, /* a step with so many times the usual calls holds an evaluation, say */
    PAUSE_FACTOR = 3,
    MAX_PAUSES = 2,
    STEPS_FOR_A_PAUSE = 8,

    /*
     * Sampling cannot see a kernel's first microseconds, so each launch on an idle GPU is taken to
     * run this long. docs/performance.md has the measurements.
     */
    TINY_KERNEL_NS = 1200,
    SHORT_KERNEL_NS = 4000,
    BETWEEN_KERNELS_NS = 1000, /* which even a full queue leaves */
};

/* A walk through the steps of a stretch. Its places only move forward. */
struct step_walk {
    struct phase *phase;
    const struct stretch *stretch;
    struct arena *arena;
    uint64_t usual_ns;
    bool measured; /* this step is */
    size_t call, gap, work;
    struct idle_account *latest;
    struct idle_account refused; /* stands in when memory runs out */
};

bool copy_is_slow(const struct copy_row *copy)
{
    return copy && copy->pageable && copy->bytes / copy->count >= SLOW_COPY_BYTES;
}

uint64_t unseen_time(const struct host_call *launch, uint64_t until_next_ns)
{
    uint64_t unseen_ns = launch->is_tiny ? TINY_KERNEL_NS : SHORT_KERNEL_NS;
    /* Any fuller, and a queue would have formed for the samples to find. */
    return unseen_ns < until_next_ns / 2 ? unseen_ns : until_next_ns / 2;
}

static struct idle_account *account_of(struct step_walk *walk, enum step_cause cause,
                                       const struct profile_row *line)
{
    if (walk->latest && walk->latest->cause == cause && walk->latest->line == line)
        return walk->latest;
    uint64_t key = line->number * STEP_CAUSE_COUNT + cause;
    struct idle_account *account = map_get_pointer(&walk->phase->accounts, key);
    if (!account) {
        account = arena_alloc(walk->arena, 1, sizeof(*account));
        if (!account || !map_put_pointer(&walk->phase->accounts, key, account)) {
            walk->arena->failed = true;
            return &walk->refused;
        }
        *account = (struct idle_account){.cause = cause, .line = line};
    }
    return walk->latest = account;
}

/* What a call stands for, and what the time that it holds the host is put down to. */
static enum step_cause cause_of(const struct host_call *call)
{
    uint8_t kind = call->source->kind;
    if (copy_is_slow(call->copy))
        return STEP_PAGEABLE_COPY;
    if (kind == GTRACE_KIND_ALLOC || kind == GTRACE_KIND_FREE)
        return STEP_ALLOCATION;
    bool waits = trace_kind(kind)->synchronizes || (kind == GTRACE_KIND_COPY && call->blocked_us);
    return waits ? STEP_SYNC : STEP_SMALL_KERNELS;
}

static uint64_t next_call_ns(const struct stretch *stretch, const struct host_call *call)
{
    return call + 1 < stretch->calls + stretch->call_count ? call[1].time_ns : UINT64_MAX;
}

/* A call holds nothing up once another thread has made one. */
static uint64_t blocked_until(const struct stretch *stretch, const struct host_call *call)
{
    uint64_t returned_ns = call->time_ns + (uint64_t)call->blocked_us * NS_PER_US;
    uint64_t next_ns = next_call_ns(stretch, call);
    return returned_ns < next_ns ? returned_ns : next_ns;
}

/* With samples, that is a tick's time for each tick in it. */
static double length_of(const struct step_walk *walk, uint64_t from_ns, uint64_t until_ns)
{
    if (from_ns >= until_ns)
        return 0;
    if (walk->measured)
        return (double)(until_ns - from_ns);
    uint64_t ticks = (until_ns + TRACE_TICK_NS - 1) / TRACE_TICK_NS -
                     (from_ns + TRACE_TICK_NS - 1) / TRACE_TICK_NS;
    return (double)(ticks * TRACE_TICK_NS);
}

static double part_after(uint64_t first_ns, uint64_t whole_ns)
{
    return first_ns < whole_ns ? 1 - (double)first_ns / (double)whole_ns : 0;
}

static void vote_on_place(struct idle_account *account, const struct stretch *stretch,
                          const struct host_call *call)
{
    const struct host_look *end = stretch_look_from(stretch, call[1].time_ns);
    for (const struct host_look *look = stretch_look_from(stretch, call->time_ns); look < end;
         look++) {
        double ns = (double)((look + 1 < end ? look[1].time_ns : call[1].time_ns) - look->time_ns);
        account->stood_lead_ns += account->stood.line == look->line ? ns : -ns;
        if (account->stood_lead_ns < 0) {
            account->stood = *look;
            account->stood_lead_ns = -account->stood_lead_ns;
        }
    }
}

/* Charges idle time between a call and the next to the line of the next. Gives how much. */
static double charge_absence(struct step_walk *walk, const struct host_call *call, double idle_ns)
{
    const struct host_call *next = call + 1;
    uint64_t away_ns = next->time_ns - blocked_until(walk->stretch, call);
    bool launched = trace_kind(call->source->kind)->can_fault && !call->blocked_us;
    double hideable_ns = idle_ns;
    if (launched && walk->measured) {
        hideable_ns = idle_ns > BETWEEN_KERNELS_NS ? idle_ns - BETWEEN_KERNELS_NS : 0;
    } else if (launched) {
        uint64_t unseen_ns = unseen_time(call, away_ns);
        hideable_ns *= part_after(unseen_ns + BETWEEN_KERNELS_NS, away_ns);
        idle_ns *= part_after(unseen_ns, away_ns);
    }
    bool elsewhere = away_ns >= ELSEWHERE_NS;
    bool uploads = next->copy && next->copy->direction == COPY_TO_DEVICE;
    struct idle_account *account =
        account_of(walk, elsewhere ? STEP_HOST : STEP_SMALL_KERNELS, next->line);
    account->idle_ns += idle_ns;
    /* A loader keeps its own pace, however early the host comes to wait for it. */
    if (!elsewhere || (!uploads && away_ns <= walk->usual_ns))
        account->hideable_ns += hideable_ns;
    if (elsewhere)
        vote_on_place(account, walk->stretch, call);
    account->upload_ns += uploads ? idle_ns : 0;
    account->after_lead_ns += account->after == call->line ? idle_ns : -idle_ns;
    if (account->after_lead_ns < 0 || !account->after) {
        account->after = call->line;
        account->after_lead_ns = -account->after_lead_ns;
    }
    return idle_ns;
}

/* Shares a gap out by what the host was doing. Gives its idle time. */
static double charge_gap(struct step_walk *walk, uint64_t from_ns, uint64_t until_ns)
{
    const struct stretch *stretch = walk->stretch;
    double total_ns = 0;
    while (from_ns < until_ns) {
        const struct host_call *call = &stretch->calls[walk->call];
        uint64_t next_ns = next_call_ns(stretch, call);
        if (next_ns <= from_ns) {
            walk->call++;
            continue;
        }
        uint64_t end_ns = next_ns < until_ns ? next_ns : until_ns;
        double idle_ns = length_of(walk, from_ns, end_ns), held_ns = 0;
        if (idle_ns && call->blocked_us) {
            uint64_t returned_ns = blocked_until(stretch, call);
            held_ns = length_of(walk, from_ns, returned_ns < end_ns ? returned_ns : end_ns);
            struct idle_account *account = account_of(walk, cause_of(call), call->line);
            account->idle_ns += held_ns;
            /* A slow launch, as of a large graph, is host work like any other. */
            account->hideable_ns += account->cause == STEP_SMALL_KERNELS ? held_ns : 0;
            total_ns += held_ns;
        }
        if (idle_ns > held_ns && next_ns != UINT64_MAX)
            total_ns += charge_absence(walk, call, idle_ns - held_ns);
        from_ns = end_ns;
    }
    return total_ns;
}

static double charge_gaps(struct step_walk *walk, uint64_t from_ns, uint64_t until_ns)
{
    const struct stretch *stretch = walk->stretch;
    double idle_ns = 0;
    for (; walk->gap < stretch->gap_count; walk->gap++) {
        const struct gpu_gap *gap = &stretch->gaps[walk->gap];
        uint64_t start_ns = gap->start_ns > from_ns ? gap->start_ns : from_ns;
        uint64_t end_ns = gap->end_ns < until_ns ? gap->end_ns : until_ns;
        if (!gap->collective)
            idle_ns += charge_gap(walk, start_ns, end_ns);
        else if (start_ns < end_ns)
            account_of(walk, STEP_COLLECTIVE, gap->collective)->idle_ns +=
                length_of(walk, start_ns, end_ns);
        if (gap->end_ns > until_ns)
            break;
    }
    return idle_ns;
}

static void count_calls(struct step_walk *walk, const struct host_call *first,
                        const struct host_call *end)
{
    for (const struct host_call *call = first; call < end; call++) {
        uint8_t kind = call->source->kind;
        if (kind == GTRACE_KIND_LAUNCH) {
            struct idle_account *launches = account_of(walk, STEP_SMALL_KERNELS, call->line);
            launches->calls++;
            launches->compiled += call->source->is_compiled;
            continue;
        }
        enum step_cause cause = cause_of(call);
        struct idle_account *account = account_of(walk, cause, call->line);
        /* A copy and the wait for it count as one. */
        bool is_awaited = kind == GTRACE_KIND_COPY && call[1].copy &&
                          trace_kind(call[1].source->kind)->synchronizes;
        account->calls += !is_awaited;
        account->replays += kind == GTRACE_KIND_GRAPH_LAUNCH;
        account->blocked_ns += (double)(blocked_until(walk->stretch, call) - call->time_ns);
        if (cause == STEP_PAGEABLE_COPY)
            account->copy = call->copy;
    }
}

/* Also notes which tier it was. */
static bool was_profiled(struct step_walk *walk, uint64_t from_ns, uint64_t until_ns)
{
    const struct gpu_work *work = walk->stretch->work;
    size_t count = walk->stretch->work_count;
    while (walk->work < count && work[walk->work].start_ns < from_ns)
        walk->work++;
    size_t later = walk->work;
    while (later < count && work[later].start_ns < until_ns)
        later++;
    if (!walk->work || later == count)
        return false;
    const struct gpu_work *before = &work[walk->work - 1], *after = &work[later];
    uint64_t reach_ns = PROFILE_REACH_NS + 2 * (until_ns - from_ns);
    walk->measured = before->measured;
    return before->measured == after->measured && (later > walk->work || !walk->measured) &&
           before->end_ns + reach_ns >= from_ns && after->start_ns <= until_ns + reach_ns;
}

static void add_point(struct phase *phase, struct step_point step)
{
    struct step_point *points = phase->points;
    if (phase->point_count && points[phase->point_count - 1].steps < phase->steps_a_point) {
        step_point_add(&points[phase->point_count - 1], &step);
        return;
    }
    if (phase->point_count == STEP_MAX_POINTS) {
        phase->point_count /= 2;
        for (size_t i = 0; i < phase->point_count; i++) {
            points[i] = points[2 * i];
            step_point_add(&points[i], &points[2 * i + 1]);
        }
        phase->steps_a_point = points[0].steps;
    }
    points[phase->point_count++] = step;
}

static void add_step(struct step_walk *walk, const struct host_call *first,
                     const struct host_call *end, bool all_sampled)
{
    struct phase *phase = walk->phase;
    uint64_t from_ns = first->reached_ns, until_ns = end->reached_ns;
    struct step_point step = {.time_ns = from_ns, .steps = 1, .total_ns = until_ns - from_ns};
    if (all_sampled || was_profiled(walk, from_ns, until_ns)) {
        count_calls(walk, first, end);
        step.idle_ns = whole_number(charge_gaps(walk, from_ns, until_ns));
        step.watched_ns = step.total_ns;
        phase->watched_steps++;
        phase->watched_ns += step.total_ns;
        phase->sampled_ns += walk->measured ? 0 : step.total_ns;
    }
    for (struct host_call *call = walk->stretch->calls + (first - walk->stretch->calls); call < end;
         call++) {
        phase->launches += source_launches(call->source);
        call->phase = phase;
    }
    if (phase->steps++)
        phase->left_out += phase->left_out_since;
    else
        phase->from_ns = from_ns;
    phase->left_out_since = 0;
    phase->until_ns = until_ns;
    phase->total_ns += step.total_ns;
    add_point(phase, step);
}

/* The calls from one marker to the next. */
struct step_calls {
    const struct host_call *first, *end;
    bool is_steady;
};

static bool next_step(struct step_calls *step, const struct stretch *stretch, struct period period)
{
    const struct host_call *limit = stretch->calls + stretch->settled_count;
    const struct host_call *first = step->end ? step->end : stretch->calls;
    while (first < limit && first->source != period.marker)
        first++;
    if (first == limit)
        return false;
    const struct host_call *end = first + 1;
    bool is_novel = first->is_novel;
    for (; end < limit && end->source != period.marker; end++)
        is_novel |= end->is_novel;
    if (end == limit)
        return false;
    *step = (struct step_calls){first, end,
                                !is_novel && !end->is_novel &&
                                    (size_t)(end - first) <= OTHER_WORK_FACTOR * period.calls};
    return true;
}

static uint64_t step_length(const struct step_calls *step)
{
    return step->end->reached_ns - step->first->reached_ns;
}

/*
 * Gives the length above which a step is a pause. A loader with many workers holds up only one
 * step in many, so a slow step is left out only if almost no other is like it.
 */
static uint64_t survey_lengths(struct step_walk *walk, struct period period)
{
    uint64_t longest[MAX_PAUSES + 1] = {0}, total_ns = 0, count = 0;
    for (struct step_calls step = {0}; next_step(&step, walk->stretch, period);) {
        uint64_t ns = step.is_steady ? step_length(&step) : 0;
        total_ns += ns;
        count += step.is_steady;
        for (size_t i = 0; i < COUNT_OF(longest); i++) {
            uint64_t shorter_ns = ns < longest[i] ? ns : longest[i];
            longest[i] = ns > longest[i] ? ns : longest[i];
            ns = shorter_ns;
        }
    }
    size_t pauses = count / STEPS_FOR_A_PAUSE < MAX_PAUSES ? count / STEPS_FOR_A_PAUSE : MAX_PAUSES;
    while (pauses && (longest[pauses - 1] / PAUSE_FACTOR <= longest[pauses] ||
                      longest[pauses - 1] < MIN_PAUSE_NS))
        pauses--;
    for (size_t i = 0; i < pauses; i++)
        total_ns -= longest[i];
    walk->usual_ns = count ? total_ns / (count - pauses) : 0;
    return longest[pauses];
}

size_t phase_add(struct phase *phase, const struct stretch *stretch, struct period period,
                 bool all_sampled, struct arena *arena)
{
    struct step_walk walk = {.phase = phase, .stretch = stretch, .arena = arena};
    uint64_t longest_ns = survey_lengths(&walk, period);
    struct step_calls step = {0};
    while (next_step(&step, stretch, period)) {
        if (step.is_steady && step_length(&step) <= longest_ns) {
            add_step(&walk, step.first, step.end, all_sampled);
            continue;
        }
        phase->left_out_since++;
        phase->pauses += step.is_steady;
        phase->pause_ns += step.is_steady ? step_length(&step) : 0;
    }
    return step.end ? (size_t)(step.end - stretch->calls) : stretch->settled_count;
}
