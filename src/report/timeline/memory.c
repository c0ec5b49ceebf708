#include "report/timeline/memory.h"

#include "trace/lookup.h"

#include <inttypes.h>
#include <string.h>

enum {
    MAX_FOLLOWED = 1 << 21
};

void timeline_memory_deinit(struct timeline_memory *memory)
{
    map_deinit(&memory->live);
}

/* Gives its size, or 0 if there is none. */
static uint64_t remove_allocation(struct timeline_memory *memory, uint64_t address)
{
    uint64_t packed = map_get(&memory->live, address);
    uint64_t size = packed / PROFILE_MAX_DEVICES;
    uint64_t device = packed % PROFILE_MAX_DEVICES;
    map_remove(&memory->live, address);
    memory->bytes[device] -= size;
    memory->changed |= 1ULL << device;
    return size;
}

/* One call can unmap several ranges that follow each other. */
static void free_range(struct timeline_memory *memory, uint64_t address, uint64_t span)
{
    uint64_t freed = 0;
    uint64_t size;
    do {
        size = remove_allocation(memory, address + freed);
        freed += size;
    } while (size && freed < span);
}

/* A checkpoint may already hold an allocation whose event follows, so this replaces. */
static void add_allocation(struct timeline_memory *memory, const struct trace_signature *signature,
                           uint64_t address, uint64_t size)
{
    uint32_t device = signature->device;
    if (!trace_takes_gpu_memory(signature->memory, signature->flags) ||
        device >= PROFILE_MAX_DEVICES || !size || size >= UINT64_MAX / PROFILE_MAX_DEVICES)
        return;
    remove_allocation(memory, address);
    if (memory->live.count < MAX_FOLLOWED &&
        map_put(&memory->live, address, size * PROFILE_MAX_DEVICES + device)) {
        memory->bytes[device] += size;
        memory->changed |= 1ULL << device;
    }
}

void timeline_memory_start_segment(struct timeline_memory *memory,
                                   const struct trace_dictionary *dictionary,
                                   const struct trace_checkpoint *checkpoint)
{
    map_deinit(&memory->live);
    memset(memory->bytes, 0, sizeof(memory->bytes));
    memory->changed = UINT64_MAX;
    array_for_each(allocation, &checkpoint->allocations) {
        add_allocation(memory, trace_signature(dictionary, allocation->signature),
                       allocation->address, allocation->size);
    }
}

void timeline_memory_add(struct timeline_memory *memory, const struct trace_signature *signature,
                         const struct trace_event *event)
{
    if (signature->flags & GTRACE_FLAG_CAPTURED)
        return;
    if (signature->kind == GTRACE_KIND_ALLOC)
        add_allocation(memory, signature, event->memory.address, event->memory.bytes);
    else if (signature->kind == GTRACE_KIND_FREE &&
             trace_takes_gpu_memory(signature->memory, signature->flags))
        free_range(memory, event->memory.address,
                   signature->memory == GTRACE_MEMORY_MAPPED ? event->memory.bytes : 0);
}

void timeline_memory_write(struct timeline_memory *memory, struct tracks *tracks, uint64_t time_ns)
{
    /* Calls of several threads are stored as they return, which need not be as they began. */
    if (memory->changed && time_ns > memory->shown_ns)
        memory->shown_ns = time_ns;
    for (; memory->changed; memory->changed &= memory->changed - 1) {
        uint32_t device = (uint32_t)__builtin_ctzll(memory->changed);
        if (memory->shown[device] == memory->bytes[device])
            continue;
        memory->shown[device] = memory->bytes[device];
        tracks_begin_event(tracks, 'C', tracks_device(tracks, device), memory->shown_ns);
        fprintf(tracks->file, "\"name\":\"memory\",\"args\":{\"bytes\":%" PRIu64 "}}",
                memory->bytes[device]);
    }
}
