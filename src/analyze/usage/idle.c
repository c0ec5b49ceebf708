#include "analyze/usage/idle.h"

#include <stdlib.h>

/* So many intervals are held back, which is half a second of the densest work. */
enum {
    CAPACITY = 1 << 18
};

void profile_idle_deinit(struct profile_idle *idle)
{
    free(idle->held.items);
    free(idle->fresh.items);
    free(idle->spare);
    *idle = (struct profile_idle){0};
}

static size_t end_of_run(const struct profile_interval *items, size_t start, size_t count)
{
    size_t end = start < count ? start + 1 : count;
    while (end < count && items[end - 1].start_ns <= items[end].start_ns)
        end++;
    return end;
}

/* Two sorted runs that are being merged. */
struct two_runs {
    const struct profile_interval *left, *left_end;
    const struct profile_interval *right, *right_end;
};

static inline const struct profile_interval *take_earliest(struct two_runs *runs)
{
    if (runs->right == runs->right_end ||
        (runs->left < runs->left_end && runs->left->start_ns <= runs->right->start_ns))
        return runs->left++;
    return runs->right++;
}

static void swap_with_spare(struct profile_idle *idle, struct profile_intervals *intervals)
{
    struct profile_interval *filled = idle->spare;
    idle->spare = intervals->items;
    intervals->items = filled;
}

/* Intervals come in long runs that are already in order, so merging those beats qsort by far. */
static void sort_fresh(struct profile_idle *idle)
{
    struct profile_intervals *fresh = &idle->fresh;
    while (end_of_run(fresh->items, 0, fresh->count) < fresh->count) {
        for (size_t start = 0; start < fresh->count;) {
            size_t middle = end_of_run(fresh->items, start, fresh->count);
            size_t end = end_of_run(fresh->items, middle, fresh->count);
            struct two_runs runs = {fresh->items + start, fresh->items + middle,
                                    fresh->items + middle, fresh->items + end};
            for (; start < end; start++)
                idle->spare[start] = *take_earliest(&runs);
        }
        swap_with_spare(idle, fresh);
    }
}

static void add_gap(struct profile_activity *device, struct profile_gap gap)
{
    device->idle_ns += gap.length_ns;
    device->gaps++;
    for (size_t i = PROFILE_LONGEST_GAPS; i > 0; i--) {
        if (device->longest[i - 1].length_ns >= gap.length_ns)
            break;
        if (i < PROFILE_LONGEST_GAPS)
            device->longest[i] = device->longest[i - 1];
        device->longest[i - 1] = gap;
    }
}

static void settle(struct profile_idle *idle, const struct profile_interval *interval)
{
    struct profile_activity *device = &idle->devices[interval->device];
    if (!device->used) {
        device->used = true;
        device->first_ns = device->last_ns = interval->start_ns;
    }
    if (interval->start_ns < idle->settled_ns)
        idle->late++;
    else
        idle->settled_ns = interval->start_ns;
    if (interval->start_ns > device->last_ns) {
        uint64_t length_ns = interval->start_ns - device->last_ns;
        add_gap(device, (struct profile_gap){device->last_ns, length_ns, interval->row});
    }
    if (interval->end_ns > device->last_ns)
        device->last_ns = interval->end_ns;
}

/* Settles all but the latest `kept` intervals. */
static void settle_earliest(struct profile_idle *idle, size_t kept)
{
    sort_fresh(idle);
    struct profile_intervals *held = &idle->held;
    struct profile_intervals *fresh = &idle->fresh;
    struct two_runs runs = {held->items, held->items + held->count, fresh->items,
                            fresh->items + fresh->count};
    for (size_t left = held->count + fresh->count; left > kept; left--)
        settle(idle, take_earliest(&runs));
    for (size_t i = 0; i < kept; i++)
        idle->spare[i] = *take_earliest(&runs);
    swap_with_spare(idle, held);
    held->count = kept;
    fresh->count = 0;
}

void profile_idle_add(struct profile_idle *idle, struct profile_interval interval)
{
    if (!idle->spare && !idle->failed) {
        idle->held.items = calloc(CAPACITY, sizeof(interval));
        idle->fresh.items = calloc(CAPACITY, sizeof(interval));
        idle->spare = calloc(CAPACITY, sizeof(interval));
        idle->failed = !idle->held.items || !idle->fresh.items || !idle->spare;
    }
    if (idle->failed)
        return;
    idle->fresh.items[idle->fresh.count++] = interval;
    if (idle->fresh.count == CAPACITY)
        settle_earliest(idle, CAPACITY);
}

void profile_idle_finish(struct profile_idle *idle)
{
    if (idle->held.count || idle->fresh.count)
        settle_earliest(idle, 0);
}
