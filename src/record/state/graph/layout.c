#include "record/state/graph/layout.h"

#include "record/cuda/driver.h"
#include "support/map.h"
#include "trace/lookup.h"

#include <stdlib.h>

enum {
    DEEPEST_CHILD = 32,
    NODE_TYPE_MEMCPY_BATCH = 14, /* newer than some of the headers that gtrace is built with */
};

static const struct node_type {
    enum gtrace_kind kind;
    const char *forbids_markers;
} node_types[] = {
    [CU_GRAPH_NODE_TYPE_KERNEL] = {GTRACE_KIND_LAUNCH, NULL},
    [CU_GRAPH_NODE_TYPE_MEMCPY] = {GTRACE_KIND_COPY, NULL},
    [CU_GRAPH_NODE_TYPE_MEMSET] = {GTRACE_KIND_MEMSET, NULL},
    [CU_GRAPH_NODE_TYPE_HOST] = {GTRACE_KIND_HOST_FUNCTION, NULL},
    [CU_GRAPH_NODE_TYPE_GRAPH] = {GTRACE_KIND_ORDERING, "it has a child graph"},
    [CU_GRAPH_NODE_TYPE_EMPTY] = {GTRACE_KIND_ORDERING, NULL},
    [CU_GRAPH_NODE_TYPE_WAIT_EVENT] = {GTRACE_KIND_WAIT_EVENT, NULL},
    [CU_GRAPH_NODE_TYPE_EVENT_RECORD] = {GTRACE_KIND_RECORD_EVENT, NULL},
    [CU_GRAPH_NODE_TYPE_EXT_SEMAS_SIGNAL] = {GTRACE_KIND_RECORD_EVENT, NULL},
    [CU_GRAPH_NODE_TYPE_EXT_SEMAS_WAIT] = {GTRACE_KIND_WAIT_EVENT, NULL},
    [CU_GRAPH_NODE_TYPE_MEM_ALLOC] = {GTRACE_KIND_ORDERING, "it allocates memory"},
    [CU_GRAPH_NODE_TYPE_MEM_FREE] = {GTRACE_KIND_ORDERING, "it frees memory"},
    [CU_GRAPH_NODE_TYPE_BATCH_MEM_OP] = {GTRACE_KIND_WRITE_VALUE, NULL},
    [CU_GRAPH_NODE_TYPE_CONDITIONAL] = {GTRACE_KIND_UNKNOWN, "it has a conditional node"},
    [NODE_TYPE_MEMCPY_BATCH] = {GTRACE_KIND_COPY, NULL},
};

static const struct node_type *node_type(CUgraphNodeType type)
{
    static const struct node_type newer = {GTRACE_KIND_UNKNOWN, "it has a node of an unknown type"};
    return (size_t)type < COUNT_OF(node_types) ? &node_types[type] : &newer;
}

enum gtrace_kind graph_node_kind(CUgraphNodeType type)
{
    return node_type(type)->kind;
}

/* A node of one graph, as the driver describes it. */
struct node {
    CUgraphNode handle;
    CUgraphNodeType type;
    CUgraphNode *dependencies;
    CUgraphEdgeData *edges;
    size_t dependency_count;
    size_t searched; /* how many of its dependencies the search has taken */
    struct node *came_from;
    uint32_t dependents;
    bool visited;
    bool placed;
    uint32_t index; /* in the layout */
};

/* The reading of one graph, which may be a child. */
struct reading {
    struct graph_layout *layout;
    struct arena scratch;
    struct map by_handle;
    struct node *nodes;
    size_t count;
    CUgraph graph;
    trace_ids inherited; /* what its roots follow */
    int depth;
};

static void reading_deinit(struct reading *reading)
{
    map_deinit(&reading->by_handle);
    arena_deinit(&reading->scratch);
}

static struct node *dependency(const struct reading *reading, const struct node *node, size_t i)
{
    return map_get_pointer(&reading->by_handle, (uintptr_t)node->dependencies[i]);
}

static bool ask_node(struct reading *reading, struct node *node)
{
    size_t *count = &node->dependency_count;
    if (DRIVER(cuGraphNodeGetType, node->handle, &node->type) != CUDA_SUCCESS ||
        DRIVER(cuGraphNodeGetDependencies_v2, node->handle, NULL, NULL, count) != CUDA_SUCCESS)
        return false;
    node->dependencies = arena_alloc(&reading->scratch, *count, sizeof(*node->dependencies));
    node->edges = arena_alloc(&reading->scratch, *count, sizeof(*node->edges));
    return !reading->scratch.failed &&
           (!*count || DRIVER(cuGraphNodeGetDependencies_v2, node->handle, node->dependencies,
                              node->edges, count) == CUDA_SUCCESS);
}

static bool ask_nodes(struct reading *reading)
{
    if (DRIVER(cuGraphGetNodes, reading->graph, NULL, &reading->count) != CUDA_SUCCESS)
        return false;
    CUgraphNode *handles = arena_alloc(&reading->scratch, reading->count, sizeof(*handles));
    reading->nodes = arena_alloc(&reading->scratch, reading->count, sizeof(*reading->nodes));
    if (!handles || !reading->nodes ||
        (reading->count &&
         DRIVER(cuGraphGetNodes, reading->graph, handles, &reading->count) != CUDA_SUCCESS))
        return false;
    for (size_t i = 0; i < reading->count; i++) {
        struct node *node = &reading->nodes[i];
        node->handle = handles[i];
        if (!ask_node(reading, node) ||
            !map_put_pointer(&reading->by_handle, (uintptr_t)node->handle, node))
            return false;
    }
    for (struct node *node = reading->nodes; node < reading->nodes + reading->count; node++) {
        for (size_t i = 0; i < node->dependency_count; i++) {
            struct node *earlier = dependency(reading, node, i);
            if (!earlier)
                return false;
            earlier->dependents++;
        }
    }
    return true;
}

static bool read_graph(struct reading *reading, trace_ids *last_nodes);

/* The child's nodes are placed first, and the node that holds them follows them. */
static bool place_child(const struct reading *parent, struct graph_link *link)
{
    struct reading child CLEANUP(reading_deinit) = {
        .layout = parent->layout,
        .inherited = link->after,
        .depth = parent->depth + 1,
    };
    size_t placed_before = parent->layout->links.count;
    trace_ids last_nodes = {0};
    if (child.depth > DEEPEST_CHILD ||
        DRIVER(cuGraphChildGraphNodeGetGraph, link->handle, &child.graph) != CUDA_SUCCESS ||
        !read_graph(&child, &last_nodes))
        return false;
    link->contained = (uint32_t)(parent->layout->links.count - placed_before);
    if (link->contained)
        link->after = last_nodes;
    return true;
}

/* A port that is not known promises no more than the weakest that is. */
static trace_ids *edges_like(struct graph_link *link, const CUgraphEdgeData *edge)
{
    if (edge->from_port == CU_GRAPH_KERNEL_NODE_PORT_DEFAULT)
        return edge->type ? &link->beside : &link->direct;
    return edge->from_port == CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC ? &link->beside
                                                                     : &link->launched_after;
}

static bool place(const struct reading *reading, struct node *node)
{
    struct graph_layout *layout = reading->layout;
    struct graph_link link = {
        .handle = node->handle,
        .type = node->type,
        .dependencies = (uint32_t)node->dependency_count,
        .dependents = node->dependents,
    };
    for (size_t i = 0; i < node->dependency_count; i++) {
        uint32_t index = dependency(reading, node, i)->index;
        trace_ids *edges = edges_like(&link, &node->edges[i]);
        layout->links.items[index].overlapped |= edges != &link.direct;
        array_append(&layout->arena, edges, index);
    }
    link.after = node->dependency_count ? link.direct : reading->inherited;
    if (node_type(node->type)->forbids_markers)
        layout->unmarked_because = node_type(node->type)->forbids_markers;
    if (node->type == CU_GRAPH_NODE_TYPE_GRAPH && !place_child(reading, &link))
        return false;
    node->index = (uint32_t)layout->links.count;
    node->placed = true;
    return array_append(&layout->arena, &layout->links, link);
}

/* Without recursion, since a chain can be a hundred thousand nodes long. */
static bool place_with_dependencies(const struct reading *reading, struct node *node)
{
    for (node->visited = true; node;) {
        if (node->searched == node->dependency_count) {
            if (!place(reading, node))
                return false;
            node = node->came_from;
            continue;
        }
        struct node *earlier = dependency(reading, node, node->searched++);
        if (earlier->visited && !earlier->placed)
            return false; /* a cycle, which the driver will refuse */
        if (!earlier->visited) {
            earlier->visited = true;
            earlier->came_from = node;
            node = earlier;
        }
    }
    return true;
}

/* In the order of adding, as users count them. A child's nodes are numbered among themselves first.
 */
static void number_nodes(const struct reading *reading)
{
    uint32_t numbered = 0;
    for (const struct node *node = reading->nodes; node < reading->nodes + reading->count; node++) {
        struct graph_link *link = &reading->layout->links.items[node->index];
        uint32_t before = numbered;
        for (struct graph_link *inner = link - link->contained; inner < link; inner++) {
            if (inner->number) {
                inner->number += before;
                numbered++;
            }
        }
        if (trace_kind(graph_node_kind(link->type))->can_fault)
            link->number = ++numbered;
    }
}

static bool read_graph(struct reading *reading, trace_ids *last_nodes)
{
    if (!ask_nodes(reading))
        return false;
    for (struct node *node = reading->nodes; node < reading->nodes + reading->count; node++) {
        if (node->dependents)
            continue;
        if (!place_with_dependencies(reading, node))
            return false;
        array_append(&reading->layout->arena, last_nodes, node->index);
    }
    for (size_t i = 0; i < reading->count; i++) {
        if (!reading->nodes[i].placed)
            return false;
    }
    number_nodes(reading);
    return !reading->layout->arena.failed;
}

struct graph_layout *graph_layout_read(CUgraph graph)
{
    struct graph_layout *layout = graph ? calloc(1, sizeof(*layout)) : NULL;
    if (!layout)
        return NULL;
    layout->references = 1;
    layout->graph = graph;
    struct reading reading CLEANUP(reading_deinit) = {.layout = layout, .graph = graph};
    if (read_graph(&reading, &(trace_ids){0}))
        return layout;
    graph_layout_release(layout);
    return NULL;
}

void graph_layout_release(struct graph_layout *layout)
{
    if (!layout || atomic_fetch_sub(&layout->references, 1) > 1)
        return;
    if (layout->context)
        pinned_give_back(&layout->context->pinned, layout->slots);
    arena_deinit(&layout->arena);
    free(layout);
}

bool graph_layout_has_work(const struct graph_layout *layout)
{
    array_for_each(link, &layout->links) {
        enum gtrace_kind kind = graph_node_kind(link->type);
        if (trace_kind(kind)->can_fault || kind == GTRACE_KIND_HOST_FUNCTION)
            return true;
    }
    return false;
}

bool graph_layout_has_branches(const struct graph_layout *layout)
{
    size_t roots = 0;
    array_for_each(link, &layout->links) {
        roots += !link->dependencies;
        if (link->dependents > 1 || roots > 1)
            return true;
    }
    return false;
}

static bool same_edges(const trace_ids *in_whole, const trace_ids *in_part, size_t first)
{
    for (size_t i = 0; in_whole->count == in_part->count && i < in_part->count; i++) {
        if (in_whole->items[i] != in_part->items[i] + first)
            return false;
    }
    return in_whole->count == in_part->count;
}

bool graph_layout_matches(const struct graph_layout *whole, size_t first,
                          const struct graph_layout *part)
{
    if (first + part->links.count > whole->links.count)
        return false;
    for (size_t i = 0; i < part->links.count; i++) {
        const struct graph_link *a = &whole->links.items[first + i], *b = &part->links.items[i];
        if (a->type != b->type || !same_edges(&a->direct, &b->direct, first) ||
            !same_edges(&a->beside, &b->beside, first) ||
            !same_edges(&a->launched_after, &b->launched_after, first))
            return false;
    }
    return true;
}
