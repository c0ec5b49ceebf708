#include "record/state/graph/version.h"

#include "record/host/settings.h"
#include "support/clock.h"

#include <stdlib.h>
#include <string.h>

struct graph_version *graph_version_create(struct graph_layout *layout,
                                           const struct graph_version *original)
{
    struct graph_version *version =
        calloc(1, sizeof(*version) + layout->links.count * sizeof(*version->work));
    if (!version)
        return NULL;
    version->references = 1;
    version->layout = layout;
    atomic_fetch_add(&layout->references, 1);
    version->built_ns = clock_now();
    for (size_t i = 0; original && i < layout->links.count; i++)
        version->work[i] = graph_work_retain(original->work[i]);
    return version;
}

struct graph_version *graph_version_retain(struct graph_version *version)
{
    if (version)
        atomic_fetch_add(&version->references, 1);
    return version;
}

void graph_version_release(struct graph_version *version)
{
    if (!version || atomic_fetch_sub(&version->references, 1) > 1)
        return;
    for (size_t i = 0; i < version->layout->links.count; i++)
        graph_work_release(version->work[i]);
    graph_layout_release(version->layout);
    free(version);
}

static bool is_readable(const struct graph_layout *layout)
{
    return layout->slots.host && !layout->context->ended;
}

static bool is_reached(const struct graph_layout *layout, size_t index)
{
    return __atomic_load_n(layout->slots.host + MARKER_FLAGS_OFFSET + index, __ATOMIC_RELAXED);
}

uint64_t graph_version_progress(const struct graph_version *version)
{
    const struct graph_layout *layout = version->layout;
    if (!is_readable(layout))
        return 0;
    uint64_t progress = (uint64_t)pinned_read_word(&layout->slots) << 32;
    for (size_t i = 0; i < layout->links.count; i++)
        progress += is_reached(layout, i);
    return progress;
}

const struct operation *graph_version_running(const struct graph_version *version, uint64_t replay)
{
    const struct graph_layout *layout = version->layout;
    if (!is_readable(layout) || settings.graph_stride != 1 ||
        pinned_read_word(&layout->slots) != (uint32_t)(2 * replay))
        return NULL;
    for (size_t i = 0; i < layout->links.count; i++) {
        if (layout->links.items[i].marked && !is_reached(layout, i))
            return version->work[i] ? &version->work[i]->operation : NULL;
    }
    return NULL;
}

static trace_ids copy_ids(const trace_ids *ids, struct arena *arena)
{
    trace_ids copy = {0};
    array_for_each(id, ids)
        array_append(arena, &copy, *id);
    return copy;
}

static struct trace_node export_node(const struct graph_link *link, const struct graph_work *work,
                                     struct exporter *exporter)
{
    /* Work that could not be recorded may be anything, so it stays a suspect. */
    static struct signature anything = {.shape.kind = GTRACE_KIND_UNKNOWN};
    static const struct graph_work unknown = {.operation.signature = &anything};
    work = work ? work : &unknown;
    struct trace_node node = {
        .signature = export_signature(exporter, work->operation.signature, NULL),
        .number = link->number,
        .arguments = export_arguments(exporter, &work->operation),
        .after = copy_ids(&link->after, &exporter->arena),
        .beside = copy_ids(&link->beside, &exporter->arena),
        .launched_after = copy_ids(&link->launched_after, &exporter->arena),
        .disabled = work->disabled,
        .captured_ns = work->captured_ns,
        .capture_ns = work->capture_ns,
    };
    memcpy(node.values, work->operation.values, sizeof(node.values));
    return node;
}

struct trace_graph graph_version_export(const struct graph_version *version, uint64_t replay,
                                        struct exporter *exporter)
{
    const struct graph_layout *layout = version->layout;
    struct trace_graph graph = {
        .marked = is_readable(layout),
        .unmarked_because = layout->unmarked_because,
        .built_ns = version->built_ns,
        .markable = layout->markable,
        .device_launchable = layout->device_launchable,
    };
    uint32_t counter = graph.marked ? pinned_read_word(&layout->slots) : 0;
    /* The counter wraps, so it is read as a distance from a replay that is near it. */
    if (graph.marked)
        graph.replays_begun = (2 * replay + (uint64_t)(int32_t)(counter - 2 * replay) + 1) / 2;
    for (size_t i = 0; i < layout->links.count; i++) {
        struct trace_node node = export_node(&layout->links.items[i], version->work[i], exporter);
        node.marked = graph.marked && layout->links.items[i].marked;
        node.reached = node.marked && counter % 2 == 0 && is_reached(layout, i);
        array_append(&exporter->arena, &graph.nodes, node);
    }
    return graph;
}
