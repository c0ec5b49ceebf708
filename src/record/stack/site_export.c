#include "record/stack/site_export.h"

#include "record/stack/python/sources.h"
#include "record/stack/site.h"
#include "support/clock.h"
#include "symbols/symbol_table.h"
#include "trace/lookup.h"

#include <string.h>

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

static uint32_t add_site(const struct target *target, const struct site *site,
                         struct trace_site entry)
{
    size_t native_depth = site->depth - site->python_depth;
    if (!export_frames(target, site->frames, site->python_depth, &entry.python) ||
        !export_frames(target, site->frames + site->python_depth, native_depth, &entry.native) ||
        !array_append(target->arena, &target->dictionary->sites, entry))
        return 0;
    return (uint32_t)target->dictionary->sites.count;
}

/* Many kernels share a stack, each with others before it, so it is known by its frames alone. */
static void export_sources(const struct target *target, const struct site *source, trace_ids *ids)
{
    if (!source)
        return;
    export_sources(target, source->source, ids);
    uint64_t key = 0;
    for (size_t i = 0; i < source->depth; i++)
        key = hash_mix(key, source->frames[i]->key);
    uint32_t id = (uint32_t)map_get(&target->exporter->sites, key);
    if (!id && (id = add_site(target, source, (struct trace_site){0})))
        remember(&target->exporter->sites, key, id);
    (void)array_append(target->arena, ids, id);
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
    struct trace_site entry = {.lender_tid = site->lender.tid,
                               .lender_count = site->lender.count,
                               .operators = arena_strdup(arena, site->operators)};
    entry.forward = site_export(exporter, site->forward, dictionary, arena);
    export_sources(&target, site->source, &entry.sources);
    id = add_site(&target, site, entry);
    return id ? remember(&exporter->sites, site->key, id) : 0;
}

/* The frames that want something from one file. */
struct file_group {
    uint32_t module; /* 0 for a Python file */
    ARRAY(struct trace_frame *) frames;
};

/* Groups are in the order in which the sites first named them, which is the order of need. */
struct annotation_plan {
    struct arena arena;
    struct map group_numbers;
    struct map planned_frames;
    ARRAY(struct file_group) groups;
};

static void plan_deinit(struct annotation_plan *plan)
{
    arena_deinit(&plan->arena);
    map_deinit(&plan->group_numbers);
    map_deinit(&plan->planned_frames);
}

static bool wants_more(const struct trace_frame *frame)
{
    return frame->module ? !frame->function : frame->file && !frame->source;
}

static struct file_group *group_for(struct annotation_plan *plan, const struct trace_frame *frame)
{
    uint64_t key = frame->module ? frame->module : hash_bytes(0, frame->file, strlen(frame->file));
    size_t number = map_get(&plan->group_numbers, key);
    if (!number) {
        if (!array_append(&plan->arena, &plan->groups,
                          (struct file_group){.module = frame->module}))
            return NULL;
        number = plan->groups.count;
        map_put(&plan->group_numbers, key, number);
    }
    return &plan->groups.items[number - 1];
}

static void plan_frames(struct annotation_plan *plan, const trace_ids *ids,
                        struct trace_dictionary *dictionary)
{
    array_for_each(id, ids) {
        if (!*id || *id > dictionary->frames.count || map_get(&plan->planned_frames, *id))
            continue;
        map_put(&plan->planned_frames, *id, true);
        struct trace_frame *frame = &dictionary->frames.items[*id - 1];
        struct file_group *group = wants_more(frame) ? group_for(plan, frame) : NULL;
        if (group)
            (void)array_append(&plan->arena, &group->frames, frame);
    }
}

void site_annotate(const trace_ids *sites, struct trace_dictionary *dictionary, struct arena *arena,
                   uint64_t deadline_ns)
{
    CLEANUP(plan_deinit) struct annotation_plan plan = {0};
    array_for_each(id, sites) {
        const struct trace_site *site = trace_site(dictionary, *id);
        plan_frames(&plan, &site->python, dictionary);
        plan_frames(&plan, &trace_site(dictionary, site->forward)->python, dictionary);
        array_for_each(source, &site->sources)
            plan_frames(&plan, &trace_site(dictionary, *source)->python, dictionary);
        plan_frames(&plan, &site->native, dictionary);
    }
    array_for_each(group, &plan.groups) {
        if (clock_now() >= deadline_ns || !group->frames.count)
            break;
        if (!group->module)
            source_quote(group->frames.items, group->frames.count, arena);
        else if (group->module <= dictionary->modules.count)
            symbol_table_name(&dictionary->modules.items[group->module - 1], group->frames.items,
                              group->frames.count, arena, deadline_ns);
    }
}
