#include "analyze/usage/live_memory.h"

#include "trace/lookup.h"

enum {
    FIRST_POINT_SHIFT = 16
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

static void release(struct live_memory *memory, struct live_block *block)
{
    levels_lower(&memory->levels, &block->account->level, block->size);
    block->next_spare = memory->spare_blocks;
    memory->spare_blocks = block;
}

void live_memory_clear(struct live_memory *memory)
{
    map_for_each(entry, &memory->live)
        release(memory, entry->pointer);
    map_deinit(&memory->live);
}

static struct account *account_of(struct live_memory *memory, uint32_t signature, uint64_t size)
{
    struct summary *summary = memory->summary;
    enum pool pool = pool_of(&summary->dictionary, signature, size);
    uint64_t key = (uint64_t)pool << 32 | signature;
    struct account *account = map_get_pointer(&memory->accounts, key);
    if (account)
        return account;
    account = arena_alloc(&summary->arena, 1, sizeof(*account));
    if (!account || !map_put_pointer(&memory->accounts, key, account))
        return NULL;
    const struct trace_signature *call = trace_signature(&summary->dictionary, signature);
    bool is_handle = call->memory == GTRACE_MEMORY_PHYSICAL;
    account->holder =
        (struct memory_holder){.site = call->site,
                               .memory = is_handle ? GTRACE_MEMORY_MAPPED : call->memory,
                               .device = call->device,
                               .on_device = trace_takes_gpu_memory(call->memory, call->flags),
                               .pool = pool};
    account->level.is_apart = !account->holder.on_device;
    levels_add(&memory->levels, &account->level);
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
    struct account *account = account_of(memory, signature, size);
    struct live_block *block = account ? new_block(memory) : NULL;
    if (!block || !map_put_pointer(&memory->live, address, block)) {
        memory->summary->arena.failed = true;
        return;
    }
    *block = (struct live_block){.account = account, .size = size};
    levels_raise(&memory->levels, &account->level, size);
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
        levels_note_floor(&memory->levels, &block->account->level);
    } while (freed < size);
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
    if (memory->levels.total.bytes > *latest)
        *latest = memory->levels.total.bytes;
}

void live_memory_tick(struct live_memory *memory, uint64_t time_ns)
{
    struct summary *summary = memory->summary;
    extend_timeline(memory, time_ns);
    summary->device_bytes = memory->levels.total.bytes;
    levels_tick(&memory->levels, time_ns);
}

void live_memory_mark_refusal(struct live_memory *memory)
{
    levels_mark_refusal(&memory->levels);
    memory->summary->refusal.device_bytes = memory->levels.total.bytes;
}

void live_memory_finish(struct live_memory *memory)
{
    struct summary *summary = memory->summary;
    summary->peak_bytes = memory->levels.peak_bytes;
    summary->peak_ns = memory->levels.peak_ns;
    summary->growth_per_second = levels_growth(&memory->levels, &memory->levels.total);
    for (uint64_t i = 0; i < memory->timeline_count; i++) {
        struct memory_point point = {memory->timeline_start_ns + (i << memory->timeline_shift),
                                     memory->timeline[i]};
        (void)array_append(&summary->arena, &summary->timeline, point);
    }
}
