#include "analyze/usage/live_memory.h"

#include "analyze/common/dictionary_merge.h"
#include "analyze/incident/index.h"
#include "trace/lookup.h"

#include <stdlib.h>

enum {
    GROWTH_STAGES = 4, /* memory must rise in each of these parts of the run */
    FIRST_POINT_SHIFT = 16,
};

struct live_block {
    struct account *account;
    uint64_t size;
    struct live_block *next_spare;
};

void live_memory_deinit(struct live_memory *memory)
{
    map_deinit(&memory->accounts);
    map_deinit(&memory->live);
}

static void settle(const struct live_memory *memory, struct account *account)
{
    for (size_t i = 0; i < MOMENT_COUNT; i++) {
        if (account->at[i].mark != memory->marks[i]) {
            account->at[i].mark = memory->marks[i];
            account->at[i].bytes = account->level.bytes;
            account->at[i].count = account->count;
        }
    }
}

static void note_floor(struct level *level, size_t window)
{
    if (level->bytes < level->floors[window])
        level->floors[window] = level->bytes;
}

static void release(struct live_memory *memory, struct live_block *block)
{
    struct account *account = block->account;
    settle(memory, account);
    account->level.bytes -= block->size;
    account->count--;
    if (account->on_device)
        memory->device.bytes -= block->size;
    block->next_spare = memory->spare_blocks;
    memory->spare_blocks = block;
}

void live_memory_clear(struct live_memory *memory)
{
    map_for_each(entry, &memory->live)
        release(memory, entry->pointer);
    map_deinit(&memory->live);
}

static struct account *account_of(struct live_memory *memory, uint32_t signature)
{
    struct summary *summary = memory->summary;
    struct account *account = map_get_pointer(&memory->accounts, signature);
    if (account)
        return account;
    account = arena_alloc(&summary->arena, 1, sizeof(*account));
    if (!account || !map_put_pointer(&memory->accounts, signature, account))
        return NULL;
    account->signature = signature;
    account->on_device =
        memory_is_on_device(trace_signature(&summary->dictionary, signature)->memory);
    return account;
}

static struct live_block *new_block(struct live_memory *memory)
{
    struct live_block *block = memory->spare_blocks;
    if (!block)
        return arena_alloc(&memory->summary->arena, 1, sizeof(*block));
    memory->spare_blocks = block->next_spare;
    return block;
}

void live_memory_allocate(struct live_memory *memory, uint32_t signature, uint64_t address,
                          uint64_t size)
{
    struct live_block *replaced = map_remove(&memory->live, address);
    if (replaced)
        release(memory, replaced);
    struct account *account = account_of(memory, signature);
    struct live_block *block = account ? new_block(memory) : NULL;
    if (!block || !map_put_pointer(&memory->live, address, block)) {
        memory->summary->arena.failed = true;
        return;
    }
    *block = (struct live_block){.account = account, .size = size};
    settle(memory, account);
    account->level.bytes += size;
    account->count++;
    if (account->on_device)
        memory->device.bytes += size;
}

void live_memory_free(struct live_memory *memory, uint64_t address, uint64_t size)
{
    uint64_t freed = 0;
    do {
        struct live_block *block = map_remove(&memory->live, address + freed);
        if (!block)
            return;
        freed += block->size;
        release(memory, block);
        note_floor(&block->account->level, memory->window);
        note_floor(&memory->device, memory->window);
    } while (freed < size);
}

static void open_window(struct level *level, size_t window, bool halve)
{
    for (size_t i = 0; halve && i < LIVE_MEMORY_WINDOWS / 2; i++) {
        uint64_t first = level->floors[2 * i], second = level->floors[2 * i + 1];
        level->floors[i] = first < second ? first : second;
    }
    level->floors[window] = level->bytes;
}

static void next_window(struct live_memory *memory, uint64_t time_ns)
{
    memory->calls_in_window = 0;
    memory->window_ends_ns[memory->window++] = time_ns;
    bool halve = memory->window == LIVE_MEMORY_WINDOWS;
    if (halve) {
        memory->window /= 2;
        memory->window_shift++;
        for (size_t i = 0; i < memory->window; i++)
            memory->window_ends_ns[i] = memory->window_ends_ns[2 * i + 1];
    }
    open_window(&memory->device, memory->window, halve);
    map_for_each(entry, &memory->accounts)
        open_window(&((struct account *)entry->pointer)->level, memory->window, halve);
}

static void halve_timeline(struct live_memory *memory)
{
    for (size_t i = 0; i < TIMELINE_POINTS; i++) {
        uint64_t bytes = memory->timeline[i];
        memory->timeline[i] = 0;
        if (bytes > memory->timeline[i / 2])
            memory->timeline[i / 2] = bytes;
    }
    memory->timeline_count = (memory->timeline_count + 1) / 2;
    memory->timeline_shift++;
}

/* Until this call, memory stood where the last one left it. */
static void extend_timeline(struct live_memory *memory, uint64_t time_ns)
{
    if (!memory->timeline_count) {
        memory->timeline_start_ns = time_ns;
        memory->timeline_shift = FIRST_POINT_SHIFT;
        memory->timeline_count = 1;
    }
    uint64_t elapsed_ns =
        time_ns > memory->timeline_start_ns ? time_ns - memory->timeline_start_ns : 0;
    while (elapsed_ns >> memory->timeline_shift >= TIMELINE_POINTS)
        halve_timeline(memory);
    while (memory->timeline_count <= elapsed_ns >> memory->timeline_shift)
        memory->timeline[memory->timeline_count++] = memory->summary->device_bytes;
    uint64_t *latest = &memory->timeline[memory->timeline_count - 1];
    if (memory->device.bytes > *latest)
        *latest = memory->device.bytes;
}

void live_memory_tick(struct live_memory *memory, uint64_t time_ns)
{
    struct summary *summary = memory->summary;
    extend_timeline(memory, time_ns);
    summary->device_bytes = memory->device.bytes;
    if (summary->device_bytes > summary->peak_bytes) {
        summary->peak_bytes = summary->device_bytes;
        summary->peak_ns = time_ns;
        memory->marks[MOMENT_PEAK]++;
    }
    if (++memory->calls_in_window >> memory->window_shift)
        next_window(memory, time_ns);
}

void live_memory_mark_refusal(struct live_memory *memory)
{
    memory->marks[MOMENT_REFUSAL]++;
    memory->summary->refusal.device_bytes = memory->device.bytes;
}

/* Leaves out the first quarter of the run, in which pools fill and models load. */
static uint64_t growth_per_second(const struct live_memory *memory, const struct level *level)
{
    if (!memory->window_shift)
        return 0;
    size_t first = memory->window / 4, last = memory->window - 1;
    for (size_t stage = 0; stage < GROWTH_STAGES; stage++) {
        size_t from = first + (last - first) * stage / GROWTH_STAGES;
        size_t to = first + (last - first) * (stage + 1) / GROWTH_STAGES;
        if (level->floors[to] <= level->floors[from])
            return 0;
    }
    uint64_t start_ns = memory->window_ends_ns[first], end_ns = memory->window_ends_ns[last];
    uint64_t grown = level->floors[last] - level->floors[first];
    if (end_ns <= start_ns)
        return 0;
    return (uint64_t)((__uint128_t)grown * NS_PER_SECOND / (end_ns - start_ns));
}

static void add_account(struct account *line, const struct account *account)
{
    line->count += account->count;
    line->level.bytes += account->level.bytes;
    for (size_t i = 0; i < LIVE_MEMORY_WINDOWS; i++)
        line->level.floors[i] += account->level.floors[i];
    for (size_t i = 0; i < MOMENT_COUNT; i++) {
        line->at[i].bytes += account->at[i].bytes;
        line->at[i].count += account->at[i].count;
    }
    if (account->signature < line->signature)
        line->signature = account->signature;
}

/* Folds each account into the first of its line. */
static void group_by_line(struct live_memory *memory, struct map *lines)
{
    const struct trace_dictionary *dictionary = &memory->summary->dictionary;
    map_for_each(entry, &memory->accounts) {
        struct account *account = entry->pointer;
        const struct trace_signature *call = trace_signature(dictionary, account->signature);
        uint64_t key = hash_mix(line_key(dictionary, call->site),
                                (uint64_t)call->device << 1 | account->on_device);
        settle(memory, account);
        if (call->memory == GTRACE_MEMORY_PINNED || call->memory == GTRACE_MEMORY_REGISTERED)
            memory->summary->host_bytes += account->level.bytes;
        struct account *line = map_get_pointer(lines, key);
        if (line)
            add_account(line, account);
        else if (!map_put_pointer(lines, key, account))
            memory->summary->arena.failed = true;
    }
}

static int compare_holders(const void *left, const void *right)
{
    const struct memory_holder *a = left, *b = right;
    if (a->bytes != b->bytes)
        return a->bytes > b->bytes ? -1 : 1;
    if (a->bytes_at_peak != b->bytes_at_peak)
        return a->bytes_at_peak > b->bytes_at_peak ? -1 : 1;
    return (a->signature > b->signature) - (a->signature < b->signature);
}

static void sort_holders(struct memory_holder *holders, size_t count)
{
    if (count)
        qsort(holders, count, sizeof(*holders), compare_holders);
}

static void list_holder(struct live_memory *memory, const struct account *line)
{
    struct summary *summary = memory->summary;
    struct memory_holder holder = {
        .signature = line->signature,
        .on_device = line->on_device,
        .bytes = line->level.bytes,
        .count = line->count,
        .bytes_at_peak = line->at[MOMENT_PEAK].bytes,
        .growth_per_second = growth_per_second(memory, &line->level),
    };
    if (holder.bytes || holder.bytes_at_peak)
        (void)array_append(&summary->arena, &summary->holders, holder);
    holder.bytes = line->at[MOMENT_REFUSAL].bytes;
    holder.count = line->at[MOMENT_REFUSAL].count;
    if (holder.bytes)
        (void)array_append(&summary->arena, &summary->refusal.holders, holder);
}

void live_memory_finish(struct live_memory *memory)
{
    struct summary *summary = memory->summary;
    CLEANUP(map_deinit) struct map lines = {0};
    group_by_line(memory, &lines);
    map_for_each(entry, &lines)
        list_holder(memory, entry->pointer);
    sort_holders(summary->holders.items, summary->holders.count);
    sort_holders(summary->refusal.holders.items, summary->refusal.holders.count);
    summary->growth_per_second = growth_per_second(memory, &memory->device);
    for (uint64_t i = 0; i < memory->timeline_count; i++) {
        struct memory_point point = {memory->timeline_start_ns + (i << memory->timeline_shift),
                                     memory->timeline[i]};
        (void)array_append(&summary->arena, &summary->timeline, point);
    }
}
