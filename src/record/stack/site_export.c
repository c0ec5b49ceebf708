#include "record/stack/site_export.h"

#include "record/stack/site.h"

struct target {
    struct site_exporter *exporter;
    struct trace_dictionary *dictionary;
    struct arena *arena;
};

void site_exporter_deinit(struct site_exporter *exporter)
{
    map_deinit(&exporter->sites);
    map_deinit(&exporter->frames);
    map_deinit(&exporter->modules);
}

/* If the id cannot be remembered, the entry is merely added again later. */
static uint32_t remember(struct map *map, uint64_t key, size_t id)
{
    map_put(map, key, id);
    return (uint32_t)id;
}

static uint32_t export_module(const struct target *target, const struct frame *frame)
{
    uint32_t id = (uint32_t)map_get(&target->exporter->modules, frame->module_key);
    if (id)
        return id;
    struct trace_module module = {
        .path = arena_strdup(target->arena, frame->path),
        .build_id = {.items = arena_copy(target->arena, frame->name, frame->build_id_size),
                     .count = frame->build_id_size},
    };
    if (!module.path || !module.build_id.items ||
        !array_append(target->arena, &target->dictionary->modules, module))
        return 0;
    return remember(&target->exporter->modules, frame->module_key,
                    target->dictionary->modules.count);
}

static uint32_t export_frame(const struct target *target, const struct frame *frame)
{
    uint32_t id = (uint32_t)map_get(&target->exporter->frames, frame->key);
    if (id)
        return id;
    struct trace_frame entry = {.address = frame->address, .line = frame->line};
    if (frame->is_python) {
        entry.file = arena_strdup(target->arena, frame->path);
        entry.function = arena_strdup(target->arena, frame->name);
        entry.source = arena_strdup(target->arena, frame->source);
    } else {
        entry.module = export_module(target, frame);
    }
    bool whole = entry.module || (entry.file && entry.function);
    if (!whole || !array_append(target->arena, &target->dictionary->frames, entry))
        return 0;
    return remember(&target->exporter->frames, frame->key, target->dictionary->frames.count);
}

static bool export_frames(const struct target *target, struct frame *const *frames, size_t count,
                          trace_ids *ids)
{
    if (count && !(ids->items = arena_alloc(target->arena, count, sizeof(*ids->items))))
        return false;
    for (; ids->count < count; ids->count++) {
        if (!(ids->items[ids->count] = export_frame(target, frames[ids->count])))
            return false;
    }
    return true;
}

uint32_t site_export(struct site_exporter *exporter, const struct site *site,
                     struct trace_dictionary *dictionary, struct arena *arena)
{
    if (!site)
        return 0;
    /* By contents, so that a site that was freed and made again is not written twice. */
    uint32_t id = (uint32_t)map_get(&exporter->sites, site->key);
    if (id)
        return id;
    const struct target target = {exporter, dictionary, arena};
    struct trace_site entry = {.lender_tid = site->lender.tid, .lender_count = site->lender.count};
    size_t native_depth = site->depth - site->python_depth;
    if (!export_frames(&target, site->frames, site->python_depth, &entry.python) ||
        !export_frames(&target, site->frames + site->python_depth, native_depth, &entry.native) ||
        !array_append(arena, &dictionary->sites, entry))
        return 0;
    return remember(&exporter->sites, site->key, dictionary->sites.count);
}
