#include "analyze/common/dictionary_merge.h"

#include "analyze/common/frames.h"
#include "analyze/common/operators.h"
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

void dictionary_merge_deinit(struct dictionary_merge *merge)
{
    map_deinit(&merge->by_content);
    map_deinit(&merge->texts);
    map_deinit(&merge->by_source_id);
}

void dictionary_merge_set_source(struct dictionary_merge *merge,
                                 const struct trace_dictionary *source)
{
    merge->source = source;
    map_deinit(&merge->by_source_id);
}

static uint32_t note(struct dictionary_merge *merge, struct map *map, uint64_t key, size_t id)
{
    if (id && !map_put(map, key, id))
        merge->arena->failed = true;
    return (uint32_t)id;
}

/* The id of the entry with this hash. The last argument makes the entry, and runs only if new. */
#define INTERN(merge, table, hash, ...)                                                            \
    (map_get(&(merge)->by_content, (hash))                                                         \
         ? (uint32_t)map_get(&(merge)->by_content, (hash))                                         \
         : note((merge), &(merge)->by_content, (hash),                                             \
                array_append((merge)->arena, &(merge)->merged->table, __VA_ARGS__)                 \
                    ? (merge)->merged->table.count                                                 \
                    : 0))

static uint32_t merge_once(struct dictionary_merge *merge, enum table table, uint32_t id,
                           uint32_t (*copy)(struct dictionary_merge *, uint32_t))
{
    uint64_t key = (uint64_t)table << 32 | id;
    uint32_t merged = (uint32_t)map_get(&merge->by_source_id, key);
    return merged || !id ? merged : note(merge, &merge->by_source_id, key, copy(merge, id));
}

static struct trace_module copy_module(const struct trace_module *module, struct arena *arena)
{
    struct trace_module copy = {.path = arena_strdup(arena, module->path)};
    copy.build_id.items = arena_copy(arena, module->build_id.items, module->build_id.count);
    copy.build_id.count = copy.build_id.items ? module->build_id.count : 0;
    return copy;
}

static uint32_t merge_module(struct dictionary_merge *merge, uint32_t id)
{
    const struct trace_module *module = trace_module(merge->source, id);
    uint64_t hash = hash_bytes(hash_text(TABLE_MODULES, module->path), module->build_id.items,
                               module->build_id.count);
    return INTERN(merge, modules, hash, copy_module(module, merge->arena));
}

static struct trace_frame copy_frame(struct trace_frame frame, struct arena *arena)
{
    frame.function = arena_strdup(arena, frame.function);
    frame.file = arena_strdup(arena, frame.file);
    frame.source = arena_strdup(arena, frame.source);
    return frame;
}

static uint32_t merge_frame(struct dictionary_merge *merge, uint32_t id)
{
    struct trace_frame frame = *trace_frame(merge->source, id);
    frame.module = merge_once(merge, TABLE_MODULES, frame.module, merge_module);
    uint64_t numbers[] = {frame.module, frame.address, frame.line};
    uint64_t hash = hash_bytes(TABLE_FRAMES, numbers, sizeof(numbers));
    hash = hash_text(hash_text(hash, frame.file), frame.function);
    return INTERN(merge, frames, hash, copy_frame(frame, merge->arena));
}

static uint64_t hash_frames(struct dictionary_merge *merge, uint64_t hash, const trace_ids *frames)
{
    array_for_each(id, frames)
        hash = hash_mix(hash, merge_once(merge, TABLE_FRAMES, *id, merge_frame));
    return hash_mix(hash, frames->count);
}

static trace_ids copy_frames(struct dictionary_merge *merge, const trace_ids *frames)
{
    trace_ids copy = {.items = arena_alloc(merge->arena, frames->count, sizeof(uint32_t))};
    for (; copy.items && copy.count < frames->count; copy.count++)
        copy.items[copy.count] =
            merge_once(merge, TABLE_FRAMES, frames->items[copy.count], merge_frame);
    return copy;
}

static struct trace_site copy_site(struct dictionary_merge *merge, struct trace_site site,
                                   const struct site_sources *sources)
{
    site.operators = arena_strdup(merge->arena, site.operators);
    site.sources = (trace_ids){0};
    for (size_t i = 0; i < sources->count; i++)
        (void)array_append(merge->arena, &site.sources, sources->sites[i]);
    site.python = copy_frames(merge, &site.python);
    site.native = copy_frames(merge, &site.native);
    return site;
}

static uint32_t merge_site(struct dictionary_merge *merge, uint32_t id)
{
    struct trace_site site = *trace_site(merge->source, id);
    site.forward = merge_once(merge, TABLE_SITES, site_forward(merge->source, id), merge_site);
    uint64_t hash = hash_frames(merge, hash_mix(site.forward, TABLE_SITES), &site.python);
    hash = hash_mix(hash_frames(merge, hash, &site.native), site.lender_tid);
    struct site_sources sources = site_compiled_from(merge->source, id);
    for (size_t i = 0; i < sources.count; i++) {
        sources.sites[i] = merge_once(merge, TABLE_SITES, sources.sites[i], merge_site);
        hash = hash_mix(hash, sources.sites[i]);
    }
    hash = hash_text(hash, site.operators);
    return INTERN(merge, sites, hash, copy_site(merge, site, &sources));
}

static uint32_t merge_kernel(struct dictionary_merge *merge, uint32_t id)
{
    const char *name = trace_kernel(merge->source, id)->name;
    uint64_t hash = hash_text(TABLE_KERNELS, name);
    return INTERN(merge, kernels, hash,
                  (struct trace_kernel){.name = arena_strdup(merge->arena, name)});
}

static uint32_t merge_thread(struct dictionary_merge *merge, uint32_t id)
{
    const struct trace_thread *thread = trace_thread(merge->source, id);
    uint64_t hash = hash_mix(hash_text(TABLE_THREADS, thread->name), thread->tid);
    return INTERN(merge, threads, hash,
                  (struct trace_thread){thread->tid, arena_strdup(merge->arena, thread->name)});
}

static uint32_t merge_stream(struct dictionary_merge *merge, uint32_t id)
{
    const struct trace_stream *stream = trace_stream(merge->source, id);
    uint64_t hash = hash_bytes(TABLE_STREAMS, stream, sizeof(*stream));
    return INTERN(merge, streams, hash, *stream);
}

static struct trace_signature copy_signature(struct trace_signature signature, struct arena *arena)
{
    signature.call = arena_strdup(arena, signature.call);
    signature.label = NULL;
    return signature;
}

static uint32_t merge_new_signature(struct dictionary_merge *merge, uint32_t id)
{
    struct trace_signature call = *trace_signature(merge->source, id);
    call.kernel = merge_once(merge, TABLE_KERNELS, call.kernel, merge_kernel);
    call.site = merge_once(merge, TABLE_SITES, call.site, merge_site);
    call.thread = merge_once(merge, TABLE_THREADS, call.thread, merge_thread);
    call.stream = merge_once(merge, TABLE_STREAMS, call.stream, merge_stream);
    uint32_t numbers[] = {call.kind,    call.flags,   call.memory,   call.kernel,   call.site,
                          call.thread,  call.stream,  call.context,  call.device,   call.grid[0],
                          call.grid[1], call.grid[2], call.block[0], call.block[1], call.block[2]};
    uint64_t hash = hash_text(hash_bytes(TABLE_SIGNATURES, numbers, sizeof(numbers)), call.call);
    return INTERN(merge, signatures, hash, copy_signature(call, merge->arena));
}

uint32_t dictionary_merge_signature(struct dictionary_merge *merge, uint32_t id)
{
    return merge_once(merge, TABLE_SIGNATURES, id, merge_new_signature);
}

uint32_t dictionary_merge_site(struct dictionary_merge *merge, uint32_t id)
{
    return merge_once(merge, TABLE_SITES, id, merge_site);
}

const char *dictionary_merge_text(struct dictionary_merge *merge, const char *text)
{
    char *copy = map_get_pointer(&merge->texts, hash_text(0, text));
    if (!copy && (copy = arena_strdup(merge->arena, text)))
        map_put_pointer(&merge->texts, hash_text(0, text), copy);
    return copy;
}

uint64_t line_key(const struct trace_dictionary *dictionary, uint32_t site)
{
    const struct trace_frame *frame = site_line_frame(dictionary, site);
    if (frame && frame->file && frame->line)
        return hash_mix(hash_text(0, frame->file), frame->line);
    return hash_mix(0, site);
}
