#include "analyze/usage/holders.h"

#include "analyze/common/dictionary_merge.h"
#include "analyze/common/operators.h"
#include "trace/lookup.h"

#include <stdlib.h>

/* The accounts of one line, or all of a framework's pools, on one device. */
struct line {
    struct memory_holder holder;
    struct level level;
};

struct listing {
    struct summary *summary;
    struct arena arena;
    struct map lines;
};

static void listing_deinit(struct listing *listing)
{
    arena_deinit(&listing->arena);
    map_deinit(&listing->lines);
}

/* A pool serves every line, so the one that made it grow is not named. */
static struct line *line_of(struct listing *listing, struct memory_holder holder)
{
    holder.site = holder.pool ? 0 : site_counted_at(&listing->summary->dictionary, holder.site);
    uint32_t numbers[] = {holder.device, holder.on_device, holder.pool, holder.of_tensors,
                          holder.memory == GTRACE_MEMORY_IPC};
    uint64_t key =
        hash_bytes(line_key(&listing->summary->dictionary, holder.site), numbers, sizeof(numbers));
    struct line *line = map_get_pointer(&listing->lines, key);
    if (!line) {
        line = arena_alloc(&listing->arena, 1, sizeof(*line));
        if (!line || !map_put_pointer(&listing->lines, key, line)) {
            listing->summary->arena.failed = true;
            return NULL;
        }
        line->holder = holder;
    }
    if (holder.site < line->holder.site)
        line->holder.site = holder.site;
    return line;
}

static void add_account(struct listing *listing, const struct account *account)
{
    struct line *line = line_of(listing, account->holder);
    if (line)
        level_merge(&line->level, &account->level);
    if (memory_is_pinned(account->holder.memory))
        listing->summary->host_bytes += account->level.bytes;
}

/* The census may be a little older or newer than the last event. */
static void take_away(uint64_t *bytes, uint64_t taken)
{
    *bytes -= taken < *bytes ? taken : *bytes;
}

static void add_tensors(struct listing *listing, const struct trace_tensor_total *tensors)
{
    struct memory_holder holder = {
        .memory = GTRACE_MEMORY_DEVICE, .device = tensors->device, .on_device = true};
    struct memory_holder pools = holder;
    holder.site = tensors->site;
    holder.of_tensors = true;
    pools.pool = POOL_PYTORCH;
    struct line *line = line_of(listing, holder), *cache = line_of(listing, pools);
    if (!line || !cache)
        return;
    struct level level = {
        .bytes = tensors->bytes,
        .count = tensors->count,
        .at = {[MOMENT_PEAK] = {.bytes = tensors->bytes_at_peak},
               [MOMENT_REFUSAL] = {.bytes = tensors->bytes_at_refusal,
                                   .count = tensors->count_at_refusal}},
    };
    level_merge(&line->level, &level);
    line->holder.growth_per_second += tensors->growth_per_second;
    listing->summary->tensors.bytes += tensors->bytes;

    cache->holder.is_cache = true;
    take_away(&cache->level.bytes, tensors->bytes);
    take_away(&cache->level.at[MOMENT_REFUSAL].bytes, tensors->bytes_at_refusal);
}

static bool is_foreign(const struct memory_holder *holder)
{
    return holder->memory == GTRACE_MEMORY_IPC;
}

static void list_line(struct summary *summary, const struct levels *levels, const struct line *line)
{
    struct memory_holder holder = line->holder;
    holder.bytes = line->level.bytes;
    holder.count = line->level.count;
    if (holder.is_cache) {
        summary->tensors.cached_bytes += holder.bytes;
    } else {
        holder.bytes_at_peak = line->level.at[MOMENT_PEAK].bytes;
        holder.growth_per_second += levels_growth(levels, &line->level);
    }
    if (holder.bytes || holder.bytes_at_peak || holder.growth_per_second)
        (void)array_append(&summary->arena, &summary->holders, holder);
    holder.bytes = line->level.at[MOMENT_REFUSAL].bytes;
    holder.count = line->level.at[MOMENT_REFUSAL].count;
    if (holder.bytes && summary->refusal.signature && !is_foreign(&holder))
        (void)array_append(&summary->arena, &summary->refusal.holders, holder);
}

static int compare_holders(const void *left, const void *right)
{
    const struct memory_holder *a = left, *b = right;
    if (is_foreign(a) != is_foreign(b))
        return is_foreign(a) ? 1 : -1;
    if (a->bytes != b->bytes)
        return a->bytes > b->bytes ? -1 : 1;
    if (a->bytes_at_peak != b->bytes_at_peak)
        return a->bytes_at_peak > b->bytes_at_peak ? -1 : 1;
    if (a->site != b->site)
        return a->site < b->site ? -1 : 1;
    return (a->device > b->device) - (a->device < b->device);
}

static void sort_holders(struct memory_holder *holders, size_t count)
{
    if (count)
        qsort(holders, count, sizeof(*holders), compare_holders);
}

void holders_list(struct live_memory *memory, const struct trace_census *census)
{
    struct summary *summary = memory->summary;
    CLEANUP(listing_deinit) struct listing listing = {.summary = summary};
    map_for_each(entry, &memory->accounts) {
        struct account *account = entry->pointer;
        levels_settle(&memory->levels, &account->level);
        add_account(&listing, account);
    }
    summary->tensors = (struct tensor_memory){
        .peak_bytes = census->peak_bytes,
        .peak_ns = census->peak_ns,
        .growth_per_second = census->growth_per_second,
    };
    array_for_each(tensors, &census->totals)
        add_tensors(&listing, tensors);
    map_for_each(entry, &listing.lines)
        list_line(summary, &memory->levels, entry->pointer);
    sort_holders(summary->holders.items, summary->holders.count);
    sort_holders(summary->refusal.holders.items, summary->refusal.holders.count);
}
