#include "record/stack/python/sources.h"
#include "record/stack/site_export.h"
#include "support/clock.h"
#include "symbols/symbol_table.h"

#include <string.h>

/* The frames that want something from one file. */
struct file_group {
    uint32_t module; /* 0 for a Python file */
    ARRAY(struct trace_frame *) frames;
};

/* Groups are in the order in which the sites first named them, which is the order of need. */
struct plan {
    struct arena arena;
    struct map group_numbers;
    struct map planned_frames;
    ARRAY(struct file_group) groups;
};

static void plan_deinit(struct plan *plan)
{
    arena_deinit(&plan->arena);
    map_deinit(&plan->group_numbers);
    map_deinit(&plan->planned_frames);
}

static bool wants_more(const struct trace_frame *frame)
{
    return frame->module ? !frame->function : frame->file && !frame->source;
}

static struct file_group *group_for(struct plan *plan, const struct trace_frame *frame)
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

static void plan_frames(struct plan *plan, const trace_ids *ids,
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
    CLEANUP(plan_deinit) struct plan plan = {0};
    array_for_each(id, sites) {
        if (*id && *id <= dictionary->sites.count) {
            plan_frames(&plan, &dictionary->sites.items[*id - 1].python, dictionary);
            plan_frames(&plan, &dictionary->sites.items[*id - 1].native, dictionary);
        }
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
