#include "record/progress/graph_markers.h"

#include "record/cuda/driver.h"
#include "record/host/settings.h"
#include "record/progress/marker_code.h"

/*
 * GPU memory, as measured with driver 580. An edge that stays beside a marker makes a branch, for
 * which the driver sets up a stream of its own.
 */
enum {
    MARKER_IN_CHAIN_BYTES = 3 << 10,
    MARKER_ON_BRANCH_BYTES = 116 << 10,
};

/* A marker in another context, or of a lower priority, would make its node wait for other work. */
struct placement {
    struct context *context;
    int priority;
};

static atomic_bool used;

/* A node that is no kernel leaves it as it is. */
static void read_placement(const struct graph_link *link, struct placement *placement)
{
    if (link->type != CU_GRAPH_NODE_TYPE_KERNEL)
        return;
    CUDA_KERNEL_NODE_PARAMS kernel = {0};
    CUkernelNodeAttrValue value = {0};
    if (DRIVER(cuGraphKernelNodeGetParams_v2, link->handle, &kernel) == CUDA_SUCCESS && kernel.ctx)
        placement->context = context_get(kernel.ctx);
    DRIVER(cuGraphKernelNodeGetAttribute, link->handle, CU_KERNEL_NODE_ATTRIBUTE_PRIORITY, &value);
    placement->priority = value.priority;
}

static const struct graph_link *first_kernel(const struct graph_layout *layout)
{
    array_for_each(link, &layout->links) {
        if (link->type == CU_GRAPH_NODE_TYPE_KERNEL)
            return link;
    }
    return NULL;
}

const char *markers_obstacle(const struct graph_layout *layout, struct context **context)
{
    if (layout->unmarked_because)
        return layout->unmarked_because;
    /* Copies need no multiprocessor, and a running kernel may hold them all until they are done. */
    if (!first_kernel(layout))
        return "it has no kernel";
    struct placement placement = {.context = *context};
    if (settings.graph_stride)
        read_placement(first_kernel(layout), &placement);
    *context = placement.context;
    return NULL;
}

/* Whether the link's one edge is also the only one out of the node before it. */
static bool continues_chain(const struct graph_layout *layout, const struct graph_link *link)
{
    return link->dependencies == 1 && link->direct.count == 1 &&
           layout->links.items[link->direct.items[0]].dependents == 1;
}

uint64_t markers_cost(const struct graph_layout *layout)
{
    uint64_t bytes = 0;
    array_for_each(link, &layout->links)
        bytes += continues_chain(layout, link) ? MARKER_IN_CHAIN_BYTES
                                               : link->dependencies * MARKER_ON_BRANCH_BYTES;
    return settings.graph_stride ? bytes / settings.graph_stride : 0;
}

/*
 * A node that can neither fault nor wait is over as soon as it starts. Marking one of several last
 * nodes would change their order.
 */
static bool wants_marker(const struct graph_link *link, size_t index, size_t last_nodes)
{
    enum gtrace_kind kind = graph_node_kind(link->type);
    return kind != GTRACE_KIND_ORDERING && kind != GTRACE_KIND_RECORD_EVENT && !link->overlapped &&
           (link->dependents || last_nodes == 1) && (index + 1) % settings.graph_stride == 0;
}

static CUgraphNode add_marker(struct markers *markers, CUgraphNode follows,
                              struct placement placement, void **arguments)
{
    if (!marker_code_load(placement.context))
        return NULL;
    CUDA_KERNEL_NODE_PARAMS parameters = {
        .func = follows ? placement.context->mark_node : placement.context->mark_replay,
        .gridDimX = 1,
        .gridDimY = 1,
        .gridDimZ = 1,
        .blockDimX = follows ? 1 : MARK_REPLAY_THREADS,
        .blockDimY = 1,
        .blockDimZ = 1,
        .kernelParams = arguments,
    };
    struct marker *marker = array_push(&markers->arena, &markers->added);
    if (!marker)
        return NULL;
    *marker = (struct marker){.follows = follows};
    /* The driver goes by the current context, and ignores the one in the parameters. */
    USE_CONTEXT(placement.context->handle);
    if (DRIVER(cuGraphAddKernelNode_v2, &marker->node, markers->graph, follows ? &follows : NULL,
               follows ? 1 : 0, &parameters) != CUDA_SUCCESS) {
        markers->added.count--;
        return NULL;
    }
    CUkernelNodeAttrValue value = {.priority = placement.priority};
    if (placement.priority && DRIVER(cuGraphKernelNodeSetAttribute, marker->node,
                                     CU_KERNEL_NODE_ATTRIBUTE_PRIORITY, &value) != CUDA_SUCCESS)
        return NULL;
    return marker->node;
}

static bool add_edge(const struct markers *markers, CUgraphNode from, CUgraphNode to)
{
    return DRIVER(cuGraphAddDependencies_v2, markers->graph, &from, &to, NULL, 1) == CUDA_SUCCESS;
}

static bool remove_edge(const struct markers *markers, CUgraphNode from, CUgraphNode to)
{
    return DRIVER(cuGraphRemoveDependencies_v2, markers->graph, &from, &to, NULL, 1) ==
           CUDA_SUCCESS;
}

static bool add_opening(struct markers *markers, const struct graph_layout *layout,
                        const struct graph_layout *whole, struct placement placement)
{
    size_t root_count = layout->links.count;
    markers->roots = arena_alloc(&markers->arena, root_count, sizeof(*markers->roots));
    if (!markers->roots ||
        DRIVER(cuGraphGetRootNodes, markers->graph, markers->roots, &root_count) != CUDA_SUCCESS)
        return false;
    markers->root_count = root_count;
    CUdeviceptr counter = whole->slots.device, flags = counter + MARKER_FLAGS_OFFSET;
    uint32_t count = (uint32_t)whole->links.count;
    CUgraphNode opening =
        add_marker(markers, NULL, placement, (void *[]){&counter, &flags, &count});
    array_for_each(link, &layout->links) {
        if (!opening || (!link->dependencies && !add_edge(markers, opening, link->handle)))
            return false;
    }
    return true;
}

/* Only an edge that is alone at both its ends can be put back with no order changed. */
static bool put_behind(struct markers *markers, struct marker *marker,
                       const struct graph_layout *layout, const struct graph_link *link)
{
    if (!add_edge(markers, marker->node, link->handle))
        return false;
    if (!continues_chain(layout, link))
        return true;
    if (remove_edge(markers, marker->follows, link->handle))
        marker->cut_off = link->handle;
    return marker->cut_off;
}

static bool add_all(struct markers *markers, struct graph_layout *layout,
                    const struct graph_layout *whole)
{
    /* By node: its marker's place in `added`, where the opening marker has place 0. */
    size_t *behind = arena_alloc(&markers->arena, layout->links.count, sizeof(*behind));
    size_t last_nodes = 0;
    array_for_each(link, &layout->links)
        last_nodes += !link->dependents;
    struct placement placement = {.context = whole->context};
    read_placement(first_kernel(layout), &placement);
    if (!behind || !add_opening(markers, layout, whole, placement))
        return false;
    for (size_t i = 0; i < layout->links.count; i++) {
        struct graph_link *link = &layout->links.items[i];
        array_for_each(earlier, &link->direct) {
            if (behind[*earlier] &&
                !put_behind(markers, &markers->added.items[behind[*earlier]], layout, link))
                return false;
        }
        link->marked = wants_marker(link, i, last_nodes);
        if (!link->marked)
            continue;
        /* The driver refuses an update that is too large, so such a marker never runs. */
        CUdeviceptr flag =
            whole->slots.device + MARKER_FLAGS_OFFSET + (i < whole->links.count ? i : 0);
        read_placement(link, &placement);
        behind[i] = markers->added.count;
        if (!add_marker(markers, link->handle, placement, (void *[]){&flag}))
            return false;
    }
    return true;
}

bool markers_insert(struct markers *markers, struct graph_layout *layout,
                    const struct graph_layout *whole)
{
    used = true;
    markers->graph = layout->graph;
    if (add_all(markers, layout, whole))
        return true;
    markers_remove(markers);
    array_for_each(link, &layout->links)
        link->marked = false;
    return false;
}

void markers_translate(const struct markers *markers, CUgraphNode *node)
{
    array_for_each(marker, &markers->added) {
        if (node && *node == marker->node)
            *node = marker->follows;
    }
}

static void remove_marker(const struct markers *markers, const struct marker *marker)
{
    /* The driver lists first the node that became a root last. */
    for (size_t i = markers->root_count; !marker->follows && i-- > 0;)
        remove_edge(markers, marker->node, markers->roots[i]);
    /* Rather a marker too many than an order lost. */
    if (!marker->cut_off || add_edge(markers, marker->follows, marker->cut_off))
        DRIVER(cuGraphDestroyNode, marker->node);
}

void markers_remove(struct markers *markers)
{
    while (markers->added.count)
        remove_marker(markers, &markers->added.items[--markers->added.count]);
    arena_deinit(&markers->arena);
    *markers = (struct markers){0};
}

bool markers_were_used(void)
{
    return used;
}
