#include "trace/validate.h"

#include "trace/batch.h"
#include "trace/lookup.h"

const char *finish_signature(void *record)
{
    struct trace_signature *signature = record;
    if (signature->kind >= TRACE_KIND_COUNT) {
        signature->kind = GTRACE_KIND_UNKNOWN;
        signature->unreadable = true;
    }
    if (signature->value_count > GTRACE_MAX_VALUES)
        signature->value_count = GTRACE_MAX_VALUES;
    return NULL;
}

const char *finish_columns(void *record)
{
    const struct trace_columns *columns = record;
    bool fits = columns->count <= columns->signatures.size && columns->count <= columns->times.size;
    return fits ? NULL : "there are fewer events than stated";
}

const char *finish_progress(void *record)
{
    const struct trace_progress *progress = record;
    return progress->frontier <= progress->pending.count ? NULL : "a frontier is outside its list";
}

static bool all_below(const trace_ids *indices, size_t limit)
{
    array_for_each(index, indices) {
        if (*index >= limit)
            return false;
    }
    return true;
}

const char *finish_graph(void *record)
{
    const struct trace_graph *graph = record;
    for (size_t i = 0; i < graph->nodes.count; i++) {
        const struct trace_node *node = &graph->nodes.items[i];
        if (!all_below(&node->after, i) || !all_below(&node->beside, i) ||
            !all_below(&node->launched_after, i))
            return "a graph node follows a later one";
    }
    return NULL;
}

const char *finish_layout(void *record)
{
    const struct trace_layout *layout = record;
    bool fits = layout->shape.count <= TRACE_MAX_DIMENSIONS &&
                (!layout->order.count || layout->order.count == layout->shape.count) &&
                all_below(&layout->order, layout->shape.count);
    return fits ? NULL : "a tensor's order does not fit its shape";
}

static void forget_missing_graph(const struct trace_incident *incident,
                                 struct trace_operation *operation)
{
    if (operation->graph > incident->graphs.count)
        operation->graph = 0;
}

const char *finish_incident(void *record)
{
    struct trace_incident *incident = record;
    forget_missing_graph(incident, &incident->reported_by);
    array_for_each(operation, &incident->recent)
        forget_missing_graph(incident, operation);
    array_for_each(thread, &incident->threads)
        forget_missing_graph(incident, &thread->last);
    array_for_each(progress, &incident->streams) {
        array_for_each(operation, &progress->pending)
            forget_missing_graph(incident, operation);
    }
    return NULL;
}
