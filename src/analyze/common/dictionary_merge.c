#include "analyze/common/dictionary_merge.h"

#include "analyze/common/frames.h"
#include "trace/lookup.h"

#include <string.h>

enum table {
    TABLE_MODULES = 1,
    TABLE_FRAMES,
    TABLE_SITES,
    TABLE_KERNELS,
    TABLE_THREADS,
    TABLE_STREAMS,
    TABLE_SIGNATURES,
};

void keeper_deinit(struct keeper *keeper)
{
    map_deinit(&keeper->by_content);
    map_deinit(&keeper->by_source_id);
}

void keeper_set_source(struct keeper *keeper, const struct trace_dictionary *source)
{
    keeper->source = source;
    map_deinit(&keeper->by_source_id);
}

uint64_t hash_text(uint64_t hash, const char *text)
{
    return text ? hash_bytes(hash, text, strlen(text)) : hash_mix(hash, 0);
}

static uint32_t note(struct keeper *keeper, struct map *map, uint64_t key, size_t id)
{
    if (id && !map_put(map, key, id))
        keeper->arena->failed = true;
    return (uint32_t)id;
}

/* The id of the entry with this hash. The last argument makes the entry, and runs only if new. */
#define INTERN(keeper, table, hash, ...)                                                           \
    (map_get(&(keeper)->by_content, (hash))                                                        \
         ? (uint32_t)map_get(&(keeper)->by_content, (hash))                                        \
         : note((keeper), &(keeper)->by_content, (hash),                                           \
                array_append((keeper)->arena, &(keeper)->kept->table, __VA_ARGS__)                 \
                    ? (keeper)->kept->table.count                                                  \
                    : 0))

static uint32_t keep_once(struct keeper *keeper, enum table table, uint32_t id,
                          uint32_t (*keep)(struct keeper *, uint32_t))
{
    uint64_t key = (uint64_t)table << 32 | id;
    uint32_t kept = (uint32_t)map_get(&keeper->by_source_id, key);
    return kept || !id ? kept : note(keeper, &keeper->by_source_id, key, keep(keeper, id));
}

static struct trace_module copy_module(const struct trace_module *module, struct arena *arena)
{
    struct trace_module copy = {.path = arena_strdup(arena, module->path)};
    copy.build_id.items = arena_copy(arena, module->build_id.items, module->build_id.count);
    copy.build_id.count = copy.build_id.items ? module->build_id.count : 0;
    return copy;
}

static uint32_t keep_module(struct keeper *keeper, uint32_t id)
{
    const struct trace_module *module = trace_module(keeper->source, id);
    uint64_t hash = hash_bytes(hash_text(TABLE_MODULES, module->path), module->build_id.items,
                               module->build_id.count);
    return INTERN(keeper, modules, hash, copy_module(module, keeper->arena));
}

static struct trace_frame copy_frame(struct trace_frame frame, struct arena *arena)
{
    frame.function = arena_strdup(arena, frame.function);
    frame.file = arena_strdup(arena, frame.file);
    frame.source = arena_strdup(arena, frame.source);
    return frame;
}

static uint32_t keep_frame(struct keeper *keeper, uint32_t id)
{
    struct trace_frame frame = *trace_frame(keeper->source, id);
    frame.module = keep_once(keeper, TABLE_MODULES, frame.module, keep_module);
    uint64_t numbers[] = {frame.module, frame.address, frame.line};
    uint64_t hash = hash_bytes(TABLE_FRAMES, numbers, sizeof(numbers));
    hash = hash_text(hash_text(hash, frame.file), frame.function);
    return INTERN(keeper, frames, hash, copy_frame(frame, keeper->arena));
}

static uint64_t hash_frames(struct keeper *keeper, uint64_t hash, const trace_ids *frames)
{
    array_for_each(id, frames)
        hash = hash_mix(hash, keep_once(keeper, TABLE_FRAMES, *id, keep_frame));
    return hash_mix(hash, frames->count);
}

static trace_ids copy_frames(struct keeper *keeper, const trace_ids *frames)
{
    trace_ids copy = {.items = arena_alloc(keeper->arena, frames->count, sizeof(uint32_t))};
    for (; copy.items && copy.count < frames->count; copy.count++)
        copy.items[copy.count] =
            keep_once(keeper, TABLE_FRAMES, frames->items[copy.count], keep_frame);
    return copy;
}

static struct trace_site copy_site(struct keeper *keeper, struct trace_site site)
{
    site.python = copy_frames(keeper, &site.python);
    site.native = copy_frames(keeper, &site.native);
    return site;
}

static uint32_t keep_site(struct keeper *keeper, uint32_t id)
{
    const struct trace_site *site = trace_site(keeper->source, id);
    uint64_t hash = hash_frames(keeper, hash_mix(0, TABLE_SITES), &site->python);
    hash = hash_mix(hash_frames(keeper, hash, &site->native), site->lender_tid);
    return INTERN(keeper, sites, hash, copy_site(keeper, *site));
}

static uint32_t keep_kernel(struct keeper *keeper, uint32_t id)
{
    const char *name = trace_kernel(keeper->source, id)->name;
    uint64_t hash = hash_text(TABLE_KERNELS, name);
    return INTERN(keeper, kernels, hash,
                  (struct trace_kernel){.name = arena_strdup(keeper->arena, name)});
}

static uint32_t keep_thread(struct keeper *keeper, uint32_t id)
{
    const struct trace_thread *thread = trace_thread(keeper->source, id);
    uint64_t hash = hash_mix(hash_text(TABLE_THREADS, thread->name), thread->tid);
    return INTERN(keeper, threads, hash,
                  (struct trace_thread){thread->tid, arena_strdup(keeper->arena, thread->name)});
}

static uint32_t keep_stream(struct keeper *keeper, uint32_t id)
{
    const struct trace_stream *stream = trace_stream(keeper->source, id);
    uint64_t hash = hash_bytes(TABLE_STREAMS, stream, sizeof(*stream));
    return INTERN(keeper, streams, hash, *stream);
}

static struct trace_signature copy_signature(struct trace_signature signature, struct arena *arena)
{
    signature.call = arena_strdup(arena, signature.call);
    signature.label = NULL;
    return signature;
}

static uint32_t keep_new_signature(struct keeper *keeper, uint32_t id)
{
    struct trace_signature call = *trace_signature(keeper->source, id);
    call.kernel = keep_once(keeper, TABLE_KERNELS, call.kernel, keep_kernel);
    call.site = keep_once(keeper, TABLE_SITES, call.site, keep_site);
    call.thread = keep_once(keeper, TABLE_THREADS, call.thread, keep_thread);
    call.stream = keep_once(keeper, TABLE_STREAMS, call.stream, keep_stream);
    uint32_t numbers[] = {call.kind,    call.flags,   call.memory,   call.kernel,   call.site,
                          call.thread,  call.stream,  call.context,  call.device,   call.grid[0],
                          call.grid[1], call.grid[2], call.block[0], call.block[1], call.block[2]};
    uint64_t hash = hash_text(hash_bytes(TABLE_SIGNATURES, numbers, sizeof(numbers)), call.call);
    return INTERN(keeper, signatures, hash, copy_signature(call, keeper->arena));
}

uint32_t keep_signature(struct keeper *keeper, uint32_t id)
{
    return keep_once(keeper, TABLE_SIGNATURES, id, keep_new_signature);
}

uint64_t line_key(const struct trace_dictionary *dictionary, uint32_t site)
{
    const struct trace_frame *frame = site_user_frame(dictionary, site);
    if (frame && frame->file && frame->line)
        return hash_mix(hash_text(0, frame->file), frame->line);
    return hash_mix(0, site);
}
