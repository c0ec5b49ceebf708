/* The step, the wall clock and the copies, as `gtrace show`, `gtrace top` and `gtrace diff` all
 * give them. */
#include "report/json/parts.h"

#include "report/words/step.h"
#include "report/words/wall_clock.h"

enum {
    MAX_LINES = 20
};

static void put_line(json_t *object, const struct profile_row *line)
{
    json_put(object, "location", json_text(line->key.location));
    json_put(object, "file", json_text(line->key.file));
    json_put(object, "line", json_count_or_null(line->key.line));
}

static json_t *cost_json(const struct steady_step *step, const struct step_cost *cost)
{
    CLEANUP(arena_deinit) struct arena arena = {0};
    json_t *object = json_object(), *lines = json_array();
    for (size_t i = 0; i < cost->lines.count && i < MAX_LINES; i++) {
        const struct step_line *line = &cost->lines.items[i];
        json_t *entry = json_object();
        put_line(entry, line->line);
        json_put(entry, "ns", json_count(line->ns));
        json_put(entry, "share", json_real(step_share(step, line->ns)));
        json_put(entry, "calls", json_real(line->calls));
        json_array_append_new(lines, entry);
    }
    json_put(object, "cause", json_text(step_cause_name(cost->cause)));
    json_put(object, "ns", json_count(cost->ns));
    json_put(object, "share", json_real(step_share(step, cost->ns)));
    json_put(object, "text", json_text(cost_words(cost, &arena)));
    json_put(object, "advice", json_text(cost_advice(step, cost, &arena)));
    json_put(object, "stood_at", json_text(cost->stood_at ? cost->stood_at->key.location : NULL));
    json_put(object, "lines", lines);
    return object;
}

json_t *json_step(const struct steady_step *step)
{
    if (!step->was_sought)
        return json_null();
    CLEANUP(arena_deinit) struct arena arena = {0};
    json_t *object = json_object(), *causes = json_array();
    array_for_each(cost, &step->costs)
        json_array_append_new(causes, cost_json(step, cost));
    bool steady = step->count, known = step_tells_idle(step);
    json_put(object, "text", json_text(step_headline(step, &arena)));
    json_put(object, "count", json_count(step->count));
    json_put(object, "mean_ns", json_count_if(steady, step->mean_ns));
    json_put(object, "from_ns", json_count_if(steady, step->from_ns));
    json_put(object, "to_ns", json_count_if(steady, step->until_ns));
    json_put(object, "left_out", json_count(step->left_out));
    json_put(object, "pause_ns", json_count(step->pause_ns));
    json_put(object, "launches", steady ? json_real(step->launches) : json_null());
    json_put(object, "begins_at", json_text(steady ? step->marker->key.location : NULL));
    json_put(object, "estimated", json_boolean(step->estimated));
    json_put(object, "shared", json_boolean(step->is_shared));
    json_put(object, "gpu_bound", known ? json_boolean(step->gpu_bound) : json_null());
    json_put(object, "idle_share",
             known ? json_real(step_share(step, step->idle_ns)) : json_null());
    json_put(object, "collective_share",
             known ? json_real(step_share(step, step->collective_ns)) : json_null());
    json_put(object, "causes", causes);
    return object;
}

static json_t *wall_part_json(const struct wall_clock *wall, const struct wall_part *part)
{
    static const struct profile_row unknown;
    json_t *object = json_object(), *lines = json_array();
    for (size_t i = 0; i < part->lines.count && i < MAX_LINES; i++) {
        const struct wall_line *line = part->lines.items[i];
        json_t *entry = json_object();
        put_line(entry, line->line ? line->line : &unknown);
        json_put(entry, "before", json_text(line->before ? line->before->key.location : NULL));
        json_put(entry, "kernel", json_text(line->kernel));
        json_put(entry, "ns", json_count(line->ns));
        json_put(entry, "count", json_count(line->count));
        json_put(entry, "longest_ns", json_count(line->longest_ns));
        json_array_append_new(lines, entry);
    }
    json_put(object, "part", json_text(wall_kind_name(part->kind)));
    json_put(object, "ns", json_count(part->ns));
    json_put(object, "share", json_real(wall_share(wall, part->ns)));
    json_put(object, "advice", json_text(wall_advice(part)));
    json_put(object, "lines", lines);
    return object;
}

json_t *json_wall_clock(const struct wall_clock *wall)
{
    if (!wall->total_ns)
        return json_null();
    json_t *object = json_object(), *parts = json_array();
    for (size_t i = 0; i < WALL_KIND_COUNT; i++)
        json_array_append_new(parts, wall_part_json(wall, &wall->parts[i]));
    json_put(object, "from_ns", json_count(wall->from_ns));
    json_put(object, "total_ns", json_count(wall->total_ns));
    json_put(object, "before_cuda_ns", json_count_or_null(wall->before_cuda_ns));
    json_put(object, "idle_share",
             wall->working_ns && !wall->is_shared ? json_real(wall_idle_share(wall)) : json_null());
    json_put(object, "parts", parts);
    return object;
}

json_t *json_copies(const struct copies *copies, size_t most)
{
    json_t *list = json_array();
    for (size_t i = 0; i < copies->rows.count && i < most; i++) {
        const struct copy_row *row = copies->rows.items[i];
        uint64_t bandwidth = copies_bandwidth(copies, row);
        json_t *object = json_object();
        put_line(object, row->line);
        json_put(object, "direction", json_text(copy_direction_name(row->direction)));
        json_put(object, "pageable", row->direction ? json_boolean(row->pageable) : json_null());
        json_put(object, "count", json_count(row->count));
        json_put(object, "bytes", json_count(row->bytes));
        json_put(object, "total_ns", json_count(row->sampled_ns + row->measured_ns));
        json_put(object, "bytes_per_second", json_count_or_null(bandwidth));
        json_put(object, "estimated", json_boolean(!row->measured));
        json_array_append_new(list, object);
    }
    return list;
}
