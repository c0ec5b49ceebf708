#include "trace/segment.h"

#include "trace/codec.h"
#include "trace/redact.h"

#include <string.h>

enum {
    MEMORY_LIMIT = 96 << 20,
    MAX_DEVICES = 256
};

void segment_deinit(struct segment *segment)
{
    arena_deinit(&segment->arena);
    *segment = (struct segment){0};
}

/* Appends entries after the first `before`. Any of those that damage took become `blank`. */
static bool extend_table(struct arena *arena, void *table, size_t before, const void *additions,
                         const void *blank, size_t entry_size)
{
    struct any_array old = any_array_load(table), added = any_array_load(additions);
    struct any_array new = {old.items, before + added.count, old.capacity};
    if (!added.count && before <= old.count)
        return true;
    if (before < old.count || new.count > GTRACE_MAX_ENTRIES)
        return false;
    if (!before) {
        any_array_store(table, added.items, added.count);
        return true;
    }
    if (new.count > old.capacity) {
        new.capacity = new.count + new.count / 2;
        new.items = arena_alloc(arena, new.capacity, entry_size);
        if (!new.items)
            return false;
        if (old.count)
            memcpy(new.items, old.items, old.count * entry_size);
    }
    for (size_t i = old.count; i < before; i++)
        memcpy((char *)new.items + i *entry_size, blank, entry_size);
    if (added.count)
        memcpy((char *)new.items + before *entry_size, added.items, added.count * entry_size);
    memcpy(table, &new, sizeof(new));
    return true;
}

static bool extend_dictionary(struct segment *segment)
{
#define EXTEND(table, ...)                                                                         \
    extend_table(&segment->arena, &segment->dictionary.table, segment->batch.defined_before.table, \
                 &segment->batch.definitions.table,                                                \
                 &(__typeof__(*segment->dictionary.table.items)){__VA_ARGS__},                     \
                 sizeof(*segment->dictionary.table.items))
    return EXTEND(modules, 0) && EXTEND(frames, 0) && EXTEND(sites, .lender_tid = 0) &&
           EXTEND(kernels, 0) && EXTEND(threads, 0) && EXTEND(streams, 0) &&
           EXTEND(signatures, .unreadable = true);
#undef EXTEND
}

static bool update_device(struct segment *segment, const struct trace_device *device)
{
    array_for_each(known, &segment->reading.devices) {
        if (known->ordinal == device->ordinal) {
            *known = *device;
            return true;
        }
    }
    return segment->reading.devices.count < MAX_DEVICES &&
           array_append(&segment->arena, &segment->reading.devices, *device);
}

static bool gather(struct segment *segment)
{
    array_for_each(device, &segment->batch.devices) {
        if (!update_device(segment, device))
            return false;
    }
    if (!segment->batch.segment && segment->batch.notes.count)
        segment->reading.notes.count = 0;
    array_for_each(note, &segment->batch.notes) {
        if (!array_append(&segment->arena, &segment->reading.notes, *note))
            return false;
    }
    trace_redact_sources(&segment->batch.definitions, &segment->arena);
    return extend_dictionary(segment);
}

static size_t continue_segment(struct segment *segment, struct cursor *payload)
{
    size_t before = segment->arena.size;
    segment->batch = (struct trace_batch){0};
    record_decode(&batch_schema, &segment->batch, payload, &segment->arena);
    if (!payload->error && !gather(segment))
        cursor_fail(payload, "its entries overlap earlier ones or pass a limit");
    return segment->arena.size - before;
}

/* The old segment is kept until the new one is known to be sound. */
static size_t begin_segment(struct segment *segment, struct cursor *payload, uint64_t number)
{
    struct segment fresh = {.begun = true, .number = number, .arena.limit = MEMORY_LIMIT};
    size_t size = continue_segment(&fresh, payload);
    if (payload->error) {
        segment_deinit(&fresh);
    } else {
        segment_deinit(segment);
        *segment = fresh;
    }
    return size;
}

size_t segment_add(struct segment *segment, struct cursor *payload)
{
    struct trace_batch head = {0};
    struct cursor head_cursor = *payload;
    record_decode(&batch_head_schema, &head, &head_cursor, NULL);
    bool is_new =
        !segment->begun || head.starts_segment || (head.segment && head.segment != segment->number);
    size_t size =
        is_new ? begin_segment(segment, payload, head.segment) : continue_segment(segment, payload);
    segment->reading.batch = &segment->batch;
    segment->reading.dictionary = &segment->dictionary;
    segment->reading.new_segment = is_new;
    return size;
}
