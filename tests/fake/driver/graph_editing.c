/* The entry points that build, change and inspect graphs. */
#include "graph.h"
#include "module.h"

DRIVER_CALL(cuGraphCreate, ANY_TIME, (CUgraph * out, unsigned flags), out, flags)
{
    *out = graph_create();
    return CUDA_SUCCESS;
}

DRIVER_CALL(cuGraphDestroy, ANY_TIME, (CUgraph graph), graph)
{
    graph_destroy(graph);
    return CUDA_SUCCESS;
}

DRIVER_CALL(cuGraphClone, ANY_TIME, (CUgraph * out, CUgraph original), out, original)
{
    REQUIRE(!graph_owns_memory(original), CUDA_ERROR_NOT_SUPPORTED);
    *out = graph_clone(original);
    return CUDA_SUCCESS;
}

DRIVER_CALL(cuGraphNodeFindInClone, ANY_TIME,
            (CUgraphNode * out, CUgraphNode original, CUgraph clone), out, original, clone)
{
    *out = graph_find_clone(clone, original);
    return *out ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

static CUresult add_node(CUgraphNode *out, CUgraph graph, const CUgraphNode *after, size_t count,
                         const struct action *action, CUgraph child)
{
    *out = graph_add_node(graph, action, child);
    for (size_t i = 0; i < count; i++)
        TRY(graph_add_edge(after[i], *out, NULL));
    return CUDA_SUCCESS;
}

DRIVER_CALL(cuGraphAddEmptyNode, ANY_TIME,
            (CUgraphNode * out, CUgraph graph, const CUgraphNode *after, size_t count), out, graph,
            after, count)
{
    return add_node(out, graph, after, count, &(struct action){.kind = ACTION_NOTHING}, NULL);
}

DRIVER_CALL(cuGraphAddKernelNode_v2, ANY_TIME,
            (CUgraphNode * out, CUgraph graph, const CUgraphNode *after, size_t count,
             const CUDA_KERNEL_NODE_PARAMS *launch),
            out, graph, after, count, launch)
{
    struct action action;
    TRY(action_for_kernel(&action, launch));
    return add_node(out, graph, after, count, &action, NULL);
}

DRIVER_CALL(cuGraphAddMemcpyNode, ANY_TIME,
            (CUgraphNode * out, CUgraph graph, const CUgraphNode *after, size_t count,
             const CUDA_MEMCPY3D *copy, CUcontext context),
            out, graph, after, count, copy, context)
{
    struct action action = action_for_copy(copy);
    return add_node(out, graph, after, count, &action, NULL);
}

DRIVER_CALL(cuGraphAddMemsetNode, ANY_TIME,
            (CUgraphNode * out, CUgraph graph, const CUgraphNode *after, size_t count,
             const CUDA_MEMSET_NODE_PARAMS *fill, CUcontext context),
            out, graph, after, count, fill, context)
{
    struct action action = action_for_memset(fill);
    return add_node(out, graph, after, count, &action, NULL);
}

DRIVER_CALL(cuGraphAddChildGraphNode, ANY_TIME,
            (CUgraphNode * out, CUgraph graph, const CUgraphNode *after, size_t count,
             CUgraph child),
            out, graph, after, count, child)
{
    REQUIRE(!graph_owns_memory(child), CUDA_ERROR_NOT_SUPPORTED);
    return add_node(out, graph, after, count, &(struct action){.kind = ACTION_CHILD_GRAPH}, child);
}

DRIVER_CALL(cuGraphDestroyNode, ANY_TIME, (CUgraphNode node), node)
{
    REQUIRE(!graph_owns_memory(node->graph), CUDA_ERROR_NOT_SUPPORTED);
    graph_remove_node(node);
    return CUDA_SUCCESS;
}

DRIVER_CALL(cuGraphAddDependencies_v2, ANY_TIME,
            (CUgraph graph, const CUgraphNode *from, const CUgraphNode *to,
             const CUgraphEdgeData *data, size_t count),
            graph, from, to, data, count)
{
    for (size_t i = 0; i < count; i++) {
        REQUIRE(from[i]->graph == graph, CUDA_ERROR_INVALID_VALUE);
        TRY(graph_add_edge(from[i], to[i], data ? &data[i] : NULL));
    }
    return CUDA_SUCCESS;
}

DRIVER_CALL(cuGraphRemoveDependencies_v2, ANY_TIME,
            (CUgraph graph, const CUgraphNode *from, const CUgraphNode *to,
             const CUgraphEdgeData *data, size_t count),
            graph, from, to, data, count)
{
    REQUIRE(!graph_owns_memory(graph), CUDA_ERROR_NOT_SUPPORTED);
    for (size_t i = 0; i < count; i++)
        TRY(graph_remove_edge(from[i], to[i], data ? &data[i] : NULL));
    return CUDA_SUCCESS;
}

DRIVER_CALL(cuGraphGetNodes, ANY_TIME, (CUgraph graph, CUgraphNode *nodes, size_t *count), graph,
            nodes, count)
{
    REQUIRE(graph, CUDA_ERROR_INVALID_VALUE);
    for (size_t i = 0; nodes && i < *count; i++)
        nodes[i] = i < graph->nodes.count ? graph->nodes.items[i] : NULL;
    if (!nodes || graph->nodes.count < *count)
        *count = graph->nodes.count;
    return CUDA_SUCCESS;
}

DRIVER_CALL(cuGraphGetRootNodes, ANY_TIME, (CUgraph graph, CUgraphNode *roots, size_t *count),
            graph, roots, count)
{
    size_t found = 0;
    list_for_each(struct CUgraphNode_st, node, &graph->nodes) {
        if (node->edges.count)
            continue;
        REQUIRE(found < *count, CUDA_ERROR_INVALID_VALUE);
        size_t place = found++;
        for (; place && roots[place - 1]->rooted < node->rooted; place--)
            roots[place] = roots[place - 1];
        roots[place] = node;
    }
    *count = found;
    return CUDA_SUCCESS;
}

DRIVER_CALL(cuGraphKernelNodeGetAttribute, ANY_TIME,
            (CUgraphNode node, CUkernelNodeAttrID which, CUkernelNodeAttrValue *value), node, which,
            value)
{
    REQUIRE(which == CU_KERNEL_NODE_ATTRIBUTE_PRIORITY, CUDA_ERROR_NOT_SUPPORTED);
    value->priority = node->priority;
    return CUDA_SUCCESS;
}

DRIVER_CALL(cuGraphKernelNodeSetAttribute, ANY_TIME,
            (CUgraphNode node, CUkernelNodeAttrID which, const CUkernelNodeAttrValue *value), node,
            which, value)
{
    REQUIRE(which == CU_KERNEL_NODE_ATTRIBUTE_PRIORITY, CUDA_ERROR_NOT_SUPPORTED);
    node->priority = value->priority;
    return CUDA_SUCCESS;
}

DRIVER_CALL(cuGraphNodeGetDependencies_v2, ANY_TIME,
            (CUgraphNode node, CUgraphNode *from, CUgraphEdgeData *data, size_t *count), node, from,
            data, count)
{
    REQUIRE(from || !data, CUDA_ERROR_INVALID_VALUE);
    if (!from || node->edges.count < *count)
        *count = node->edges.count;
    for (size_t i = 0; from && i < *count; i++) {
        const struct edge *edge = node->edges.items[i];
        REQUIRE(data || !edge->data.type, CUDA_ERROR_LOSSY_QUERY);
        from[i] = edge->from;
        if (data)
            data[i] = edge->data;
    }
    return CUDA_SUCCESS;
}

DRIVER_CALL(cuGraphNodeGetType, ANY_TIME, (CUgraphNode node, CUgraphNodeType *type), node, type)
{
    *type = graph_node_type(node);
    return CUDA_SUCCESS;
}

DRIVER_CALL(cuGraphChildGraphNodeGetGraph, ANY_TIME, (CUgraphNode node, CUgraph *out), node, out)
{
    *out = node->child;
    return *out ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

DRIVER_CALL(cuGraphKernelNodeGetParams_v2, ANY_TIME,
            (CUgraphNode node, CUDA_KERNEL_NODE_PARAMS *out), node, out)
{
    struct action *action = &node->action;
    REQUIRE(action->kind == ACTION_KERNEL, CUDA_ERROR_INVALID_VALUE);
    const struct fake_kernel *kernel = action->function->kernel;
    for (size_t i = 0; i < kernel_parameter_count(kernel); i++)
        node->parameters[i] = action->arguments + kernel->parameters[i].offset;
    *out = (CUDA_KERNEL_NODE_PARAMS){
        .func = action->function,
        .gridDimX = action->grid[0],
        .gridDimY = action->grid[1],
        .gridDimZ = action->grid[2],
        .blockDimX = action->block[0],
        .blockDimY = action->block[1],
        .blockDimZ = action->block[2],
        .sharedMemBytes = action->shared_bytes,
        .kernelParams = node->parameters,
        .ctx = node->context,
    };
    return CUDA_SUCCESS;
}

DRIVER_CALL(cuGraphKernelNodeSetParams_v2, ANY_TIME,
            (CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS *launch), node, launch)
{
    struct action action;
    REQUIRE(node->action.kind == ACTION_KERNEL, CUDA_ERROR_INVALID_VALUE);
    TRY(action_for_kernel(&action, launch));
    node->action = action;
    return CUDA_SUCCESS;
}

DRIVER_CALL(cuGraphMemcpyNodeGetParams, ANY_TIME, (CUgraphNode node, CUDA_MEMCPY3D *out), node, out)
{
    REQUIRE(node->action.kind == ACTION_COPY, CUDA_ERROR_INVALID_VALUE);
    *out = (CUDA_MEMCPY3D){
        .srcMemoryType = CU_MEMORYTYPE_UNIFIED,
        .srcDevice = node->action.source,
        .dstMemoryType = CU_MEMORYTYPE_UNIFIED,
        .dstDevice = node->action.destination,
        .WidthInBytes = node->action.bytes,
        .Height = 1,
        .Depth = 1,
    };
    return CUDA_SUCCESS;
}

DRIVER_CALL(cuGraphMemsetNodeGetParams, ANY_TIME, (CUgraphNode node, CUDA_MEMSET_NODE_PARAMS *out),
            node, out)
{
    REQUIRE(node->action.kind == ACTION_MEMSET, CUDA_ERROR_INVALID_VALUE);
    *out = (CUDA_MEMSET_NODE_PARAMS){
        .dst = node->action.destination,
        .value = node->action.value & 0xff,
        .elementSize = 1,
        .width = node->action.bytes,
        .height = 1,
    };
    return CUDA_SUCCESS;
}
