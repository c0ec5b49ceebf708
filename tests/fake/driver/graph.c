#include "graph.h"

#include "context.h"

#include <stdlib.h>

static const CUgraphNodeType node_types[] = {
    [ACTION_NOTHING] = CU_GRAPH_NODE_TYPE_EMPTY,
    [ACTION_KERNEL] = CU_GRAPH_NODE_TYPE_KERNEL,
    [ACTION_COPY] = CU_GRAPH_NODE_TYPE_MEMCPY,
    [ACTION_MEMSET] = CU_GRAPH_NODE_TYPE_MEMSET,
    [ACTION_WRITE_VALUE] = CU_GRAPH_NODE_TYPE_BATCH_MEM_OP,
    [ACTION_WAIT_VALUE] = CU_GRAPH_NODE_TYPE_BATCH_MEM_OP,
    [ACTION_HOST_FUNCTION] = CU_GRAPH_NODE_TYPE_HOST,
    [ACTION_ALLOCATE] = CU_GRAPH_NODE_TYPE_MEM_ALLOC,
    [ACTION_FREE] = CU_GRAPH_NODE_TYPE_MEM_FREE,
    [ACTION_CHILD_GRAPH] = CU_GRAPH_NODE_TYPE_GRAPH,
};

static const CUgraphEdgeData ordinary_edge;
static uint32_t last_graph_id;
static uint64_t last_rooted;

CUgraphNodeType graph_node_type(CUgraphNode node)
{
    return node_types[node->action.kind];
}

uint64_t fake_node_id(CUgraphNode node)
{
    return node->id;
}

static void announce_node(CUpti_CallbackId id, CUgraphNode node, CUgraphNode original)
{
    CUpti_GraphData data = {
        .graph = node->graph,
        .originalGraph = original ? original->graph : NULL,
        .node = node,
        .originalNode = original,
        .nodeType = graph_node_type(node),
    };
    announce_resource(id, context_current(), NULL, &data);
}

CUgraph graph_create(void)
{
    CUgraph graph = allocate_zeroed(sizeof(*graph));
    graph->id = ++last_graph_id;
    return graph;
}

static CUgraphNode node_create(CUgraph graph, const struct action *action, CUgraph child)
{
    CUgraphNode node = allocate_zeroed(sizeof(*node));
    node->id = (uint64_t)graph->id << 32 | graph->nodes_created++;
    node->graph = graph;
    node->action = *action;
    node->rooted = ++last_rooted;
    node->context = context_current();
    node->child = child ? graph_clone(child) : NULL;
    list_add(&graph->nodes, node);
    return node;
}

static void node_destroy(CUgraphNode node)
{
    announce_node(CUPTI_CBID_RESOURCE_GRAPHNODE_DESTROY_STARTING, node, NULL);
    if (node->child)
        graph_destroy(node->child);
    list_for_each(struct edge, edge, &node->edges)
        free(edge);
    list_deinit(&node->edges);
    free(node);
}

void graph_destroy(CUgraph graph)
{
    announce_resource(CUPTI_CBID_RESOURCE_GRAPH_DESTROY_STARTING, context_current(), NULL,
                      &(CUpti_GraphData){.graph = graph});
    list_for_each(struct CUgraphNode_st, node, &graph->nodes)
        node_destroy(node);
    list_deinit(&graph->nodes);
    free(graph);
}

CUgraph graph_clone(CUgraph original)
{
    CUgraph graph = graph_create();
    list_for_each(struct CUgraphNode_st, node, &original->nodes) {
        node->copy = node_create(graph, &node->action, node->child);
        node->copy->original_id = node->id;
        node->copy->context = node->context;
        node->copy->priority = node->priority;
        announce_node(CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED, node->copy, node);
    }
    graph->nodes_created = original->nodes_created;
    list_for_each(struct CUgraphNode_st, node, &original->nodes) {
        list_for_each(struct edge, edge, &node->edges)
            graph_add_edge(edge->from->copy, node->copy, &edge->data);
    }
    return graph;
}

CUgraphNode graph_find_clone(CUgraph graph, CUgraphNode original)
{
    list_for_each(struct CUgraphNode_st, node, &graph->nodes) {
        if (node->original_id == original->id)
            return node;
        CUgraphNode nested = node->child ? graph_find_clone(node->child, original) : NULL;
        if (nested)
            return nested;
    }
    return NULL;
}

bool graph_owns_memory(CUgraph graph)
{
    list_for_each(struct CUgraphNode_st, node, &graph->nodes) {
        if (node->action.kind == ACTION_ALLOCATE || node->action.kind == ACTION_FREE)
            return true;
    }
    return false;
}

CUgraphNode graph_add_node(CUgraph graph, const struct action *action, CUgraph child)
{
    CUgraphNode node = node_create(graph, action, child);
    announce_node(CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED, node, NULL);
    return node;
}

static struct edge *find_edge(CUgraphNode from, CUgraphNode to)
{
    list_for_each(struct edge, edge, &to->edges) {
        if (edge->from == from)
            return edge;
    }
    return NULL;
}

static void edge_destroy(struct edge *edge, CUgraphNode to)
{
    edge->from->successor_count--;
    list_remove(&to->edges, edge);
    to->rooted = ++last_rooted;
    free(edge);
}

void graph_remove_node(CUgraphNode node)
{
    /* As in the real driver, this is not the order in which the edges were added. */
    for (size_t i = node->graph->nodes.count; i-- > 0 && node->successor_count;) {
        CUgraphNode other = node->graph->nodes.items[i];
        struct edge *edge = find_edge(node, other);
        if (edge)
            edge_destroy(edge, other);
    }
    list_for_each(struct edge, edge, &node->edges)
        edge->from->successor_count--;
    list_remove(&node->graph->nodes, node);
    node_destroy(node);
}

CUresult graph_add_edge(CUgraphNode from, CUgraphNode to, const CUgraphEdgeData *data)
{
    data = data ? data : &ordinary_edge;
    bool joins_kernels = from->action.kind == ACTION_KERNEL && to->action.kind == ACTION_KERNEL;
    REQUIRE(from != to && from->graph == to->graph && !find_edge(from, to),
            CUDA_ERROR_INVALID_VALUE);
    REQUIRE(joins_kernels || data->type == CU_GRAPH_DEPENDENCY_TYPE_DEFAULT,
            CUDA_ERROR_INVALID_VALUE);
    struct edge *edge = allocate_zeroed(sizeof(*edge));
    *edge = (struct edge){from, *data};
    list_add(&to->edges, edge);
    from->successor_count++;
    return CUDA_SUCCESS;
}

CUresult graph_remove_edge(CUgraphNode from, CUgraphNode to, const CUgraphEdgeData *data)
{
    struct edge *edge = find_edge(from, to);
    REQUIRE(edge && memcmp(&edge->data, data ? data : &ordinary_edge, sizeof(*data)) == 0,
            CUDA_ERROR_INVALID_VALUE);
    edge_destroy(edge, to);
    return CUDA_SUCCESS;
}
