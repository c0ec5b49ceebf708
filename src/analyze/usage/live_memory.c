#include "analyze/usage/live_memory.h"

#include "analyze/common/dictionary_merge.h"
#include "analyze/incident/index.h"
#include "trace/lookup.h"

#include <stdlib.h>

enum {
    GROWTH_STAGES = 4, /* memory must rise in each of these parts of the run */
    FIRST_POINT_SHIFT = 16,
};

struct block {
    struct account *account;
    uint64_t size;
    struct block *next_spare;
};

void ledger_deinit(struct ledger *ledger)
{
    map_deinit(&ledger->accounts);
    map_deinit(&ledger->live);
}

static void settle(const struct ledger *ledger, struct account *account)
{
    for (size_t i = 0; i < MOMENT_COUNT; i++) {
        if (account->at[i].mark != ledger->marks[i]) {
            account->at[i].mark = ledger->marks[i];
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

static void release(struct ledger *ledger, struct block *block)
{
    struct account *account = block->account;
    settle(ledger, account);
    account->level.bytes -= block->size;
    account->count--;
    if (account->on_device)
        ledger->device.bytes -= block->size;
    block->next_spare = ledger->spare_blocks;
    ledger->spare_blocks = block;
}

void ledger_clear(struct ledger *ledger)
{
    map_for_each(entry, &ledger->live)
        release(ledger, entry->pointer);
    map_deinit(&ledger->live);
}

static struct account *account_of(struct ledger *ledger, uint32_t signature)
{
    struct summary *summary = ledger->summary;
    struct account *account = map_get_pointer(&ledger->accounts, signature);
    if (account)
        return account;
    account = arena_alloc(&summary->arena, 1, sizeof(*account));
    if (!account || !map_put_pointer(&ledger->accounts, signature, account))
        return NULL;
    account->signature = signature;
    account->on_device =
        memory_is_on_device(trace_signature(&summary->dictionary, signature)->memory);
    return account;
}

static struct block *new_block(struct ledger *ledger)
{
    struct block *block = ledger->spare_blocks;
    if (!block)
        return arena_alloc(&ledger->summary->arena, 1, sizeof(*block));
    ledger->spare_blocks = block->next_spare;
    return block;
}

void ledger_allocate(struct ledger *ledger, uint32_t signature, uint64_t address, uint64_t size)
{
    struct block *replaced = map_remove(&ledger->live, address);
    if (replaced)
        release(ledger, replaced);
    struct account *account = account_of(ledger, signature);
    struct block *block = account ? new_block(ledger) : NULL;
    if (!block || !map_put_pointer(&ledger->live, address, block)) {
        ledger->summary->arena.failed = true;
        return;
    }
    *block = (struct block){.account = account, .size = size};
    settle(ledger, account);
    account->level.bytes += size;
    account->count++;
    if (account->on_device)
        ledger->device.bytes += size;
}

void ledger_free(struct ledger *ledger, uint64_t address, uint64_t size)
{
    uint64_t freed = 0;
    do {
        struct block *block = map_remove(&ledger->live, address + freed);
        if (!block)
            return;
        freed += block->size;
        release(ledger, block);
        note_floor(&block->account->level, ledger->window);
        note_floor(&ledger->device, ledger->window);
    } while (freed < size);
}

static void open_window(struct level *level, size_t window, bool halve)
{
    for (size_t i = 0; halve && i < LEDGER_WINDOWS / 2; i++) {
        uint64_t first = level->floors[2 * i], second = level->floors[2 * i + 1];
        level->floors[i] = first < second ? first : second;
    }
    level->floors[window] = level->bytes;
}

static void next_window(struct ledger *ledger, uint64_t time_ns)
{
    ledger->calls_in_window = 0;
    ledger->window_ends_ns[ledger->window++] = time_ns;
    bool halve = ledger->window == LEDGER_WINDOWS;
    if (halve) {
        ledger->window /= 2;
        ledger->window_shift++;
        for (size_t i = 0; i < ledger->window; i++)
            ledger->window_ends_ns[i] = ledger->window_ends_ns[2 * i + 1];
    }
    open_window(&ledger->device, ledger->window, halve);
    map_for_each(entry, &ledger->accounts)
        open_window(&((struct account *)entry->pointer)->level, ledger->window, halve);
}

static void halve_timeline(struct ledger *ledger)
{
    for (size_t i = 0; i < TIMELINE_POINTS; i++) {
        uint64_t bytes = ledger->timeline[i];
        ledger->timeline[i] = 0;
        if (bytes > ledger->timeline[i / 2])
            ledger->timeline[i / 2] = bytes;
    }
    ledger->timeline_count = (ledger->timeline_count + 1) / 2;
    ledger->timeline_shift++;
}

/* Until this call, memory stood where the last one left it. */
static void extend_timeline(struct ledger *ledger, uint64_t time_ns)
{
    if (!ledger->timeline_count) {
        ledger->timeline_start_ns = time_ns;
        ledger->timeline_shift = FIRST_POINT_SHIFT;
        ledger->timeline_count = 1;
    }
    uint64_t elapsed_ns =
        time_ns > ledger->timeline_start_ns ? time_ns - ledger->timeline_start_ns : 0;
    while (elapsed_ns >> ledger->timeline_shift >= TIMELINE_POINTS)
        halve_timeline(ledger);
    while (ledger->timeline_count <= elapsed_ns >> ledger->timeline_shift)
        ledger->timeline[ledger->timeline_count++] = ledger->summary->device_bytes;
    uint64_t *latest = &ledger->timeline[ledger->timeline_count - 1];
    if (ledger->device.bytes > *latest)
        *latest = ledger->device.bytes;
}

void ledger_tick(struct ledger *ledger, uint64_t time_ns)
{
    struct summary *summary = ledger->summary;
    extend_timeline(ledger, time_ns);
    summary->device_bytes = ledger->device.bytes;
    if (summary->device_bytes > summary->peak_bytes) {
        summary->peak_bytes = summary->device_bytes;
        summary->peak_ns = time_ns;
        ledger->marks[MOMENT_PEAK]++;
    }
    if (++ledger->calls_in_window >> ledger->window_shift)
        next_window(ledger, time_ns);
}

void ledger_mark_refusal(struct ledger *ledger)
{
    ledger->marks[MOMENT_REFUSAL]++;
    ledger->summary->refusal.device_bytes = ledger->device.bytes;
}

/* Leaves out the first quarter of the run, in which pools fill and models load. */
static uint64_t growth_per_second(const struct ledger *ledger, const struct level *level)
{
    if (!ledger->window_shift)
        return 0;
    size_t first = ledger->window / 4, last = ledger->window - 1;
    for (size_t stage = 0; stage < GROWTH_STAGES; stage++) {
        size_t from = first + (last - first) * stage / GROWTH_STAGES;
        size_t to = first + (last - first) * (stage + 1) / GROWTH_STAGES;
        if (level->floors[to] <= level->floors[from])
            return 0;
    }
    uint64_t start_ns = ledger->window_ends_ns[first], end_ns = ledger->window_ends_ns[last];
    uint64_t grown = level->floors[last] - level->floors[first];
    if (end_ns <= start_ns)
        return 0;
    return (uint64_t)((__uint128_t)grown * NS_PER_SECOND / (end_ns - start_ns));
}

static void add_account(struct account *line, const struct account *account)
{
    line->count += account->count;
    line->level.bytes += account->level.bytes;
    for (size_t i = 0; i < LEDGER_WINDOWS; i++)
        line->level.floors[i] += account->level.floors[i];
    for (size_t i = 0; i < MOMENT_COUNT; i++) {
        line->at[i].bytes += account->at[i].bytes;
        line->at[i].count += account->at[i].count;
    }
    if (account->signature < line->signature)
        line->signature = account->signature;
}

/* Folds each account into the first of its line. */
static void group_by_line(struct ledger *ledger, struct map *lines)
{
    const struct trace_dictionary *dictionary = &ledger->summary->dictionary;
    map_for_each(entry, &ledger->accounts) {
        struct account *account = entry->pointer;
        const struct trace_signature *call = trace_signature(dictionary, account->signature);
        uint64_t key = hash_mix(line_key(dictionary, call->site),
                                (uint64_t)call->device << 1 | account->on_device);
        settle(ledger, account);
        if (call->memory == GTRACE_MEMORY_PINNED || call->memory == GTRACE_MEMORY_REGISTERED)
            ledger->summary->host_bytes += account->level.bytes;
        struct account *line = map_get_pointer(lines, key);
        if (line)
            add_account(line, account);
        else if (!map_put_pointer(lines, key, account))
            ledger->summary->arena.failed = true;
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

static void list_holder(struct ledger *ledger, const struct account *line)
{
    struct summary *summary = ledger->summary;
    struct memory_holder holder = {
        .signature = line->signature,
        .on_device = line->on_device,
        .bytes = line->level.bytes,
        .count = line->count,
        .bytes_at_peak = line->at[MOMENT_PEAK].bytes,
        .growth_per_second = growth_per_second(ledger, &line->level),
    };
    if (holder.bytes || holder.bytes_at_peak)
        (void)array_append(&summary->arena, &summary->holders, holder);
    holder.bytes = line->at[MOMENT_REFUSAL].bytes;
    holder.count = line->at[MOMENT_REFUSAL].count;
    if (holder.bytes)
        (void)array_append(&summary->arena, &summary->refusal.holders, holder);
}

void ledger_finish(struct ledger *ledger)
{
    struct summary *summary = ledger->summary;
    CLEANUP(map_deinit) struct map lines = {0};
    group_by_line(ledger, &lines);
    map_for_each(entry, &lines)
        list_holder(ledger, entry->pointer);
    sort_holders(summary->holders.items, summary->holders.count);
    sort_holders(summary->refusal.holders.items, summary->refusal.holders.count);
    summary->growth_per_second = growth_per_second(ledger, &ledger->device);
    for (uint64_t i = 0; i < ledger->timeline_count; i++) {
        struct memory_point point = {ledger->timeline_start_ns + (i << ledger->timeline_shift),
                                     ledger->timeline[i]};
        (void)array_append(&summary->arena, &summary->timeline, point);
    }
}
