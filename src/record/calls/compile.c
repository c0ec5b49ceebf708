#include "record/calls/compile.h"

#include "record/cuda/driver.h"
#include "record/host/mode.h"
#include "record/host/observer.h"
#include "record/host/settings.h"
#include "record/progress/graph_markers.h"
#include "record/progress/marker_code.h"
#include "record/progress/watcher.h"
#include "record/state/connections.h"
#include "record/state/graph/exec.h"
#include "record/state/graph/origins.h"
#include "support/clock.h"

#define SPARE_BYTES (1ULL << 30)
#define LOOK_TIMEOUT_NS (20 * NS_PER_MS)

static __thread struct compilation {
    bool open;
    bool updates;
    struct graph_layout *layout; /* of the graph that the call was given */
    struct context *context;
    struct markers markers;
    size_t first, count; /* the nodes that an update replaces */
    bool matches;
    struct map copies; /* the driver's nodes that still exist, each with a site that is held */
    CUgraph copied_into;
    bool copied_children;
} compilation;

static const char *obstacle(struct graph_layout *layout)
{
    if (layout->device_launchable)
        return "it can be launched from the GPU";
    /* The driver refuses to update a child from a graph that has ever had more nodes or fewer. */
    if (origin_is_child(layout->graph))
        return "it is a child graph";
    return markers_obstacle(layout, &layout->context);
}

/* A call that fails for want of the markers' memory cannot be made again without them. */
static bool memory_is_short(const struct graph_layout *layout)
{
    USE_CONTEXT(layout->context->handle);
    size_t free_bytes, total_bytes;
    return DRIVER(cuMemGetInfo_v2, &free_bytes, &total_bytes) != CUDA_SUCCESS ||
           free_bytes < SPARE_BYTES + 2 * markers_cost(layout);
}

static const char *mark(struct graph_layout *layout)
{
    /* Work that has only just finished must not count as running. */
    if (layout->context && !layout->context->tried_marker_code)
        watcher_look_again(clock_now() + LOOK_TIMEOUT_NS);
    if (!layout->context || !marker_code_load(layout->context))
        return "the marker code could not be loaded without waiting for the GPU";
    if (memory_is_short(layout))
        return "GPU memory was short";
    struct pinned *pinned = &layout->context->pinned;
    layout->slots = pinned_take(pinned, MARKER_FLAGS_OFFSET + layout->links.count);
    if (!layout->slots.host)
        return "no pinned memory was left for its markers";
    if (markers_insert(&compilation.markers, layout, layout))
        return NULL;
    pinned_give_back(pinned, layout->slots);
    layout->slots = (struct pinned_range){0};
    return "its markers could not be added";
}

void compile_begin_instantiate(CUgraph graph, uint64_t flags, struct context *context)
{
    compilation = (struct compilation){.open = true, .context = context};
    if (mode_asks_driver())
        compilation.layout = graph_layout_read(graph);
    struct graph_layout *layout = compilation.layout;
    if (!layout)
        return;
    if (graph_layout_has_branches(layout))
        connections_add_branches();
    layout->context = context;
    layout->device_launchable = flags & CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH;
    layout->unmarked_because = obstacle(layout);
    if (!layout->unmarked_because && mode_marks_graphs())
        layout->unmarked_because = mark(layout);
    layout->markable = !layout->unmarked_because && settings.graph_stride != 1;
}

static void prepare_update(const struct graph_layout *whole, CUgraphExec exec, CUgraphNode child,
                           CUgraph graph)
{
    compilation.context = whole->context;
    compilation.count = whole->links.count;
    size_t index;
    if (child && !graph_exec_find_node(exec, child, &index))
        return;
    if (child) {
        compilation.count = whole->links.items[index].contained;
        compilation.first = index - compilation.count;
    }
    struct graph_layout *layout = compilation.layout = graph_layout_read(graph);
    /* A graph of another size is marked too. Unmarked, it might match the marked one by chance. */
    struct context *context = whole->context;
    if (layout && whole->slots.host && !context->ended && !markers_obstacle(layout, &context))
        markers_insert(&compilation.markers, layout, whole);
}

void compile_begin_update(CUgraphExec exec, CUgraphNode child, CUgraph graph)
{
    compilation = (struct compilation){.open = true, .updates = true};
    if (child)
        origin_set_child(graph, true);
    struct graph_version *version = graph_exec_version(exec);
    if (!version)
        return;
    prepare_update(version->layout, exec, child, graph);
    compilation.matches =
        compilation.layout && compilation.layout->links.count == compilation.count &&
        graph_layout_matches(version->layout, compilation.first, compilation.layout);
    graph_version_release(version);
}

void compile_translate_node(CUgraphNode *node)
{
    markers_translate(&compilation.markers, node);
}

static struct graph_work *read_work(size_t index)
{
    return graph_work_read(&compilation.layout->links.items[index], compilation.context);
}

static void finish_instantiate(CUgraphExec exec)
{
    struct graph_layout *layout = compilation.layout;
    struct graph_version *version = layout ? graph_version_create(layout, NULL) : NULL;
    for (size_t i = 0; version && i < layout->links.count; i++)
        version->work[i] = read_work(i);
    graph_exec_add(exec, version);
}

/* An update leaves each node enabled or disabled as it was. */
static void finish_update(CUgraphExec exec)
{
    for (size_t i = 0; i < compilation.count; i++) {
        struct graph_work *before = graph_exec_work(exec, compilation.first + i);
        struct graph_work *work = compilation.matches ? read_work(i) : NULL;
        if (work && before)
            work->disabled = before->disabled;
        graph_work_release(before);
        graph_exec_set_work(exec, compilation.first + i, work);
    }
}

void compile_note_copy(CUgraph graph, CUgraphNode copy, struct site *site)
{
    if (compilation.updates || !observer.call_enters)
        return;
    compilation.copied_children |= compilation.copied_into && compilation.copied_into != graph;
    compilation.copied_into = graph;
    compile_forget_copy(copy);
    if (site && map_put_pointer(&compilation.copies, (uintptr_t)copy, site))
        site_retain(site);
}

void compile_forget_copy(CUgraphNode copy)
{
    site_release(map_remove(&compilation.copies, (uintptr_t)copy));
}

/* The driver moves the nodes of child graphs into their parent, and silently gives them new ids. */
static void announce_copies(bool succeeded)
{
    map_for_each(entry, &compilation.copies) {
        if (succeeded && compilation.copied_children)
            OBSERVER_CALL(node_created, (void *)entry->key, entry->pointer);
        site_release(entry->pointer);
    }
    map_deinit(&compilation.copies);
}

void compile_end(CUgraphExec exec)
{
    announce_copies(exec != NULL);
    markers_remove(&compilation.markers);
    if (exec && compilation.updates)
        finish_update(exec);
    else if (exec)
        finish_instantiate(exec);
    graph_layout_release(compilation.layout);
    compilation = (struct compilation){0};
}

bool compile_is_open(void)
{
    return compilation.open;
}
