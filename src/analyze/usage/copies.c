#include "analyze/usage/copies.h"

#include "analyze/common/names.h"
#include "trace/lookup.h"

#include <search.h>
#include <stdlib.h>

enum {
    TICKS_FOR_BANDWIDTH = 20
};

enum place {
    PLACE_UNKNOWN,
    PLACE_PAGEABLE,
    PLACE_PINNED,
    PLACE_DEVICE,
};

struct placed_range {
    uint64_t first, last;
    enum place place;
};

static void forget_allocations(struct copies *copies)
{
    tdestroy(copies->allocations, free);
    copies->allocations = NULL;
}

void copies_deinit(struct copies *copies)
{
    forget_allocations(copies);
    map_deinit(&copies->by_key);
    map_deinit(&copies->latest);
    arena_deinit(&copies->arena);
    *copies = (struct copies){0};
}

/* Ranges that overlap are equal, and the tree holds no two such. */
static int compare_ranges(const void *left, const void *right)
{
    const struct placed_range *a = left, *b = right;
    return (a->first > b->last) - (a->last < b->first);
}

static struct placed_range *find_range(const struct copies *copies, struct placed_range wanted)
{
    struct placed_range **found = tfind(&wanted, &copies->allocations, compare_ranges);
    return found ? *found : NULL;
}

static void change_range(struct copies *copies, const struct trace_signature *call,
                         uint64_t address, uint64_t size)
{
    if (call->memory == GTRACE_MEMORY_RESERVED || call->memory == GTRACE_MEMORY_PHYSICAL ||
        address + size < address)
        return;
    bool pinned = memory_is_pinned(call->memory);
    struct placed_range range = {address, size ? address + size - 1 : address,
                                 pinned ? PLACE_PINNED : PLACE_DEVICE};
    for (struct placed_range *old; (old = find_range(copies, range));) {
        tdelete(old, &copies->allocations, compare_ranges);
        free(old);
    }
    if (call->kind != GTRACE_KIND_ALLOC)
        return;
    struct placed_range *added = malloc(sizeof(*added));
    if (added)
        *added = range;
    if (!added || !tsearch(added, &copies->allocations, compare_ranges)) {
        free(added);
        copies->arena.failed = true;
    }
}

void copies_start_segment(struct copies *copies, const struct trace_dictionary *dictionary,
                          const struct trace_checkpoint *checkpoint)
{
    forget_allocations(copies);
    map_deinit(&copies->latest);
    array_for_each(allocation, &checkpoint->allocations) {
        change_range(copies, trace_signature(dictionary, allocation->signature),
                     allocation->address, allocation->size);
    }
}

void copies_follow_memory(struct copies *copies, const struct trace_signature *call,
                          const struct trace_event *event)
{
    change_range(copies, call, event->memory.address, event->memory.bytes);
}

static enum place place_of(const struct copies *copies, uint64_t address)
{
    const struct placed_range *range =
        find_range(copies, (struct placed_range){.first = address, .last = address});
    return range ? range->place : address ? PLACE_PAGEABLE : PLACE_UNKNOWN;
}

static struct copy_row classify(const struct copies *copies, const char *call,
                                const struct trace_event *event)
{
    static const enum copy_direction directions[2][2] = {{COPY_ON_HOST, COPY_TO_DEVICE},
                                                         {COPY_TO_HOST, COPY_ON_DEVICE}};
    enum place from = name_contains_any(call, "Dto|Ato|Peer")
                          ? PLACE_DEVICE
                          : place_of(copies, event->memory.source);
    enum place to = name_contains_any(call, "toD|toA|Peer")
                        ? PLACE_DEVICE
                        : place_of(copies, event->memory.address);
    if (!from || !to)
        return (struct copy_row){0};
    return (struct copy_row){.direction = directions[from == PLACE_DEVICE][to == PLACE_DEVICE],
                             .pageable = from == PLACE_PAGEABLE || to == PLACE_PAGEABLE};
}

static uint64_t site_key(const struct trace_signature *signature)
{
    return hash_text(signature->site, signature->call);
}

const struct copy_row *copies_add_call(struct copies *copies, const struct trace_signature *call,
                                       const struct trace_event *event,
                                       const struct profile_row *line)
{
    struct copy_row kind = classify(copies, call->call, event);
    kind.line = line;
    uint64_t key = line->number << 4 | kind.direction << 1 | kind.pageable;
    struct copy_row *row = map_get_pointer(&copies->by_key, key);
    if (!row) {
        row = arena_copy(&copies->arena, &kind, sizeof(kind));
        if (!row || !array_append(&copies->arena, &copies->rows, row) ||
            !map_put_pointer(&copies->by_key, key, row)) {
            copies->arena.failed = true;
            return NULL;
        }
    }
    row->count++;
    row->bytes += event->memory.bytes;
    copies->arena.failed |= !map_put_pointer(&copies->latest, site_key(call), row);
    return row;
}

const struct copy_row *copies_add_time(struct copies *copies, const struct trace_signature *work,
                                       uint64_t ns)
{
    struct copy_row *row = map_get_pointer(&copies->latest, site_key(work));
    if (row && work->kind == GTRACE_KIND_SPAN) {
        row->measured++;
        row->measured_ns += ns;
    } else if (row) {
        row->sampled_ns += ns;
    }
    return row;
}

static int compare_rows(const void *left, const void *right)
{
    const struct copy_row *a = *(struct copy_row *const *)left,
                          *b = *(struct copy_row *const *)right;
    uint64_t a_ns = a->sampled_ns + a->measured_ns, b_ns = b->sampled_ns + b->measured_ns;
    if (a_ns != b_ns)
        return a_ns > b_ns ? -1 : 1;
    if (a->bytes != b->bytes)
        return a->bytes > b->bytes ? -1 : 1;
    return (a->line->number > b->line->number) - (a->line->number < b->line->number);
}

void copies_finish(struct copies *copies)
{
    if (copies->rows.count)
        qsort(copies->rows.items, copies->rows.count, sizeof(*copies->rows.items), compare_rows);
}

uint64_t copies_bandwidth(const struct copies *copies, const struct copy_row *row)
{
    double bytes_a_ns = 0;
    if (row->measured_ns)
        bytes_a_ns = (double)row->bytes / (double)row->count * (double)row->measured /
                     (double)row->measured_ns;
    else if (!copies->partial && row->sampled_ns >= TICKS_FOR_BANDWIDTH * TRACE_TICK_NS &&
             row->sampled_ns / row->count >= TRACE_BLOCKED_NS)
        bytes_a_ns = (double)row->bytes / (double)row->sampled_ns;
    return whole_number(bytes_a_ns * NS_PER_SECOND);
}

const char *copy_direction_name(enum copy_direction direction)
{
    static const char *const names[] = {[COPY_TO_DEVICE] = "to-device",
                                        [COPY_TO_HOST] = "to-host",
                                        [COPY_ON_DEVICE] = "on-device",
                                        [COPY_ON_HOST] = "on-host"};
    return names[direction];
}
