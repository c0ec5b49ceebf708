#include "analyze/steps/stretch.h"

#include <stdlib.h>
#include <string.h>

/* A GPU takes up to this long to go from one queued kernel to the next. */
#define MAX_DISPATCH_NS (3 * NS_PER_US)

enum {
    /* Measurements come in after their calls, so the end of a full stretch waits for the next. */
    SETTLED = STRETCH_CAPACITY / 4 * 3,
    MAX_KEPT = STRETCH_CAPACITY / 8 * 7,
    MAX_GAPS = 2 * STRETCH_CAPACITY + 2,
};

bool stretch_init(struct stretch *stretch)
{
    stretch->calls = malloc(STRETCH_CAPACITY * sizeof(*stretch->calls));
    stretch->work = malloc(STRETCH_CAPACITY * sizeof(*stretch->work));
    stretch->gaps = malloc(MAX_GAPS * sizeof(*stretch->gaps));
    stretch->looks = malloc(STRETCH_CAPACITY * sizeof(*stretch->looks));
    return stretch->calls && stretch->work && stretch->looks && stretch->gaps;
}

void stretch_deinit(struct stretch *stretch)
{
    free(stretch->calls);
    free(stretch->work);
    free(stretch->gaps);
    free(stretch->looks);
    *stretch = (struct stretch){0};
}

static int compare_calls(const void *left, const void *right)
{
    const struct host_call *a = left, *b = right;
    return (a->time_ns > b->time_ns) - (a->time_ns < b->time_ns);
}

static int compare_work(const void *left, const void *right)
{
    const struct gpu_work *a = left, *b = right;
    return (a->start_ns > b->start_ns) - (a->start_ns < b->start_ns);
}

/* The one with most of the calls, if one has. Boyer and Moore's vote. */
static uint32_t main_stream(const struct stretch *stretch)
{
    uint32_t stream = 0;
    size_t lead = 0;
    for (size_t i = 0; i < stretch->call_count; i++) {
        uint32_t other = stretch->calls[i].stream;
        if (!other)
            continue;
        stream = lead ? stream : other;
        lead = other == stream ? lead + 1 : lead - 1;
    }
    return stream;
}

/* A host that never waits can be many steps ahead, so its own clock does not time them. */
static void find_reached(struct stretch *stretch, uint32_t stream)
{
    const struct gpu_work *work = stretch->work, *end = work + stretch->work_count;
    uint64_t reached_ns = 0;
    for (struct host_call *call = stretch->calls; call < stretch->calls + stretch->call_count;
         call++) {
        for (; work < end && (work->stream != stream || work->enqueued_ns < call->time_ns);
             work++) {
            /* A sample's work was last seen at the start of its last tick. */
            bool has_ticks = !work->measured && work->end_ns > work->start_ns;
            uint64_t seen_ns = work->end_ns - (has_ticks ? TRACE_TICK_NS : 0);
            if (work->stream == stream && seen_ns > reached_ns)
                reached_ns = seen_ns;
        }
        call->reached_ns = reached_ns = call->time_ns > reached_ns ? call->time_ns : reached_ns;
    }
}

/* JAX copies on threads of its own, which have no line, just before the launch that asked. */
static void find_lines(struct stretch *stretch)
{
    const struct profile_row *next = NULL;
    for (struct host_call *call = stretch->calls + stretch->call_count; call-- > stretch->calls;) {
        const struct profile_row *own = call->source->line;
        call->line = next = own->key.location || !next ? own : next;
    }
}

/* backward() first fills in the loss's gradient, so the call before a pass is at its line. */
static void find_backward_lines(struct stretch *stretch, uint32_t stream)
{
    const struct profile_row *before = NULL;
    for (struct host_call *call = stretch->calls; call < stretch->calls + stretch->call_count;
         call++) {
        if (call->source->has_forward_line && before)
            call->line = before;
        else if (call->stream == stream)
            before = call->line;
    }
}

static void find_trials(struct stretch *stretch)
{
    const struct host_call *next = NULL;
    for (struct host_call *call = stretch->calls + stretch->call_count; call-- > stretch->calls;
         next = call) {
        const struct activity *activity = &call->source->activity;
        call->is_trial =
            activity->kind == ACTIVITY_TUNING ||
            (activity->may_be_trial && next && next->is_trial && next->line == call->line);
    }
}

static void add_gap(struct stretch *stretch, struct gpu_gap gap)
{
    if (gap.start_ns < gap.end_ns)
        stretch->gaps[stretch->gap_count++] = gap;
}

static void find_gaps(struct stretch *stretch)
{
    static const struct gpu_work endless = {.start_ns = UINT64_MAX, .end_ns = UINT64_MAX};
    uint64_t computed_ns = 0, collective_ns = 0;
    const struct profile_row *collective = NULL;
    stretch->gap_count = 0;
    for (size_t i = 0; i <= stretch->work_count; i++) {
        const struct gpu_work *work = i < stretch->work_count ? &stretch->work[i] : &endless;
        uint64_t start_ns = work->start_ns;
        if (computed_ns < start_ns) {
            uint64_t idle_ns = collective_ns < computed_ns ? computed_ns
                               : collective_ns < start_ns  ? collective_ns
                                                           : start_ns;
            add_gap(stretch, (struct gpu_gap){computed_ns, idle_ns, collective});
            add_gap(stretch, (struct gpu_gap){idle_ns, start_ns, NULL});
            computed_ns = start_ns;
        }
        if (work->collective && work->end_ns > collective_ns) {
            collective_ns = work->end_ns;
            collective = work->collective;
        } else if (!work->collective && work->end_ns > computed_ns) {
            computed_ns = work->end_ns;
        }
    }
}

/* A GPU with work in its queues is not idle, even between two kernels or two looks at it. */
static void close_gaps_behind_queues(struct stretch *stretch)
{
    const struct gpu_work *work = stretch->work + stretch->work_count;
    uint64_t queued_ns = UINT64_MAX;
    for (struct gpu_gap *gap = stretch->gaps + stretch->gap_count; gap-- > stretch->gaps;) {
        for (; work > stretch->work && work[-1].start_ns >= gap->end_ns; work--) {
            uint64_t arrived_ns = work[-1].enqueued_ns + LAUNCH_LATENCY_NS;
            queued_ns = arrived_ns < queued_ns ? arrived_ns : queued_ns;
        }
        bool is_measured = work < stretch->work + stretch->work_count && work->measured;
        if (is_measured && gap->end_ns - gap->start_ns > MAX_DISPATCH_NS)
            continue;
        if (!gap->collective && queued_ns < gap->end_ns)
            gap->end_ns = queued_ns > gap->start_ns ? queued_ns : gap->start_ns;
    }
}

static size_t count_settled(const struct stretch *stretch)
{
    size_t count = stretch->call_count == STRETCH_CAPACITY ? SETTLED : stretch->call_count;
    while (stretch->work_count == STRETCH_CAPACITY && count &&
           stretch->calls[count - 1].reached_ns > stretch->work[SETTLED].start_ns)
        count--;
    return count;
}

void stretch_settle(struct stretch *stretch)
{
    sort_unless_sorted(stretch->calls, stretch->call_count, sizeof(*stretch->calls), compare_calls);
    sort_unless_sorted(stretch->work, stretch->work_count, sizeof(*stretch->work), compare_work);
    uint32_t stream = main_stream(stretch);
    find_reached(stretch, stream);
    find_lines(stretch);
    find_backward_lines(stretch, stream);
    find_trials(stretch);
    find_gaps(stretch);
    close_gaps_behind_queues(stretch);
    stretch->settled_count = count_settled(stretch);
}

const struct host_look *stretch_look_from(const struct stretch *stretch, uint64_t time_ns)
{
    const ARRAY(const struct host_look) looks = {stretch->looks, stretch->look_count, 0};
    return looks.items + array_partition_point(look, &looks, look->time_ns < time_ns);
}

static size_t leaving_room(size_t first_kept, size_t count)
{
    return count - first_kept > MAX_KEPT ? count - MAX_KEPT : first_kept;
}

void stretch_advance(struct stretch *stretch, size_t first_kept)
{
    first_kept = leaving_room(first_kept, stretch->call_count);
    uint64_t kept_ns = first_kept ? stretch->calls[first_kept - 1].time_ns : 0;
    size_t old_looks = leaving_room((size_t)(stretch_look_from(stretch, kept_ns) - stretch->looks),
                                    stretch->look_count);
    stretch->look_count -= old_looks;
    memmove(stretch->looks, stretch->looks + old_looks,
            stretch->look_count * sizeof(*stretch->looks));

    stretch->call_count -= first_kept;
    memmove(stretch->calls, stretch->calls + first_kept,
            stretch->call_count * sizeof(*stretch->calls));

    /* The last work before those calls stays, since it tells when the first was reached. */
    size_t first = 0;
    while (first + 1 < stretch->work_count &&
           (!stretch->call_count || (stretch->work[first].end_ns < stretch->calls[0].time_ns &&
                                     stretch->work[first + 1].end_ns < stretch->calls[0].time_ns)))
        first++;
    first = leaving_room(first, stretch->work_count);
    stretch->work_count -= first;
    memmove(stretch->work, stretch->work + first, stretch->work_count * sizeof(*stretch->work));
}
