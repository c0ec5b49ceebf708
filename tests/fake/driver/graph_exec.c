/* Executable graphs: instantiation, updates and replays. */
#include "capture.h"
#include "graph.h"
#include "stream.h"

#include <stdlib.h>

struct CUgraphExec_st {
    CUgraph graph;
    struct task *last_replay;
};

/* As in the real driver, with no callback. */
static void renumber_children(CUgraph graph, uint64_t *last_id)
{
    list_for_each(struct CUgraphNode_st, node, &graph->nodes) {
        if (!node->child)
            continue;
        list_for_each(struct CUgraphNode_st, inner, &node->child->nodes)
            inner->id = ++*last_id;
        renumber_children(node->child, last_id);
    }
}

DRIVER_CALL(cuGraphInstantiateWithFlags, IN_CONTEXT,
            (CUgraphExec * out, CUgraph graph, unsigned long long flags), out, graph, flags)
{
    REQUIRE(out && graph, CUDA_ERROR_INVALID_VALUE);
    *out = allocate_zeroed(sizeof(**out));
    (*out)->graph = graph_clone(graph);
    uint64_t last_id = (uint64_t)(*out)->graph->id << 32 | (*out)->graph->nodes_created;
    renumber_children((*out)->graph, &last_id);
    return CUDA_SUCCESS;
}

STREAM_CALL(cuGraphInstantiateWithParams, _ptsz, IN_CONTEXT,
            (CUgraphExec * out, CUgraph graph, CUDA_GRAPH_INSTANTIATE_PARAMS *options), out, graph,
            options)
{
    TRY(cuGraphInstantiateWithFlags_body(out, graph, options->flags));
    options->result_out = CUDA_GRAPH_INSTANTIATE_SUCCESS;
    return CUDA_SUCCESS;
}

struct fake_graph_shape fake_shape_of(CUgraphExec exec)
{
    driver_lock();
    struct fake_graph_shape shape = {.nodes = exec->graph->nodes.count};
    list_for_each(struct CUgraphNode_st, node, &exec->graph->nodes) {
        shape.edges += node->edges.count;
        list_for_each(struct edge, edge, &node->edges)
            shape.crossings +=
                edge->from->context != node->context || edge->from->priority != node->priority;
    }
    driver_unlock();
    return shape;
}

DRIVER_CALL(cuGraphExecDestroy, ANY_TIME, (CUgraphExec exec), exec)
{
    graph_destroy(exec->graph);
    task_drop(&exec->last_replay);
    free(exec);
    return CUDA_SUCCESS;
}

static bool have_same_edges(CUgraphNode ours, CUgraphNode theirs)
{
    if (ours->edges.count != theirs->edges.count)
        return false;
    for (size_t i = 0; i < ours->edges.count; i++) {
        const struct edge *our = ours->edges.items[i], *their = theirs->edges.items[i];
        if (their->from->copy != our->from || their->data.type != our->data.type)
            return false;
    }
    return true;
}

/* Nodes pair up in the order they were added, and so must their edges. Sets each node's copy. */
static CUgraphExecUpdateResult pair_nodes(CUgraph ours, CUgraph theirs)
{
    if (ours->nodes.count != theirs->nodes.count)
        return CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED;
    for (size_t i = 0; i < ours->nodes.count; i++)
        ((CUgraphNode)theirs->nodes.items[i])->copy = ours->nodes.items[i];
    list_for_each(struct CUgraphNode_st, node, &theirs->nodes) {
        if (!have_same_edges(node->copy, node))
            return CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED;
        if (graph_node_type(node->copy) != graph_node_type(node))
            return CU_GRAPH_EXEC_UPDATE_ERROR_NODE_TYPE_CHANGED;
        if (node->child && pair_nodes(node->copy->child, node->child))
            return CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED;
    }
    return CU_GRAPH_EXEC_UPDATE_SUCCESS;
}

static void update_paired_nodes(CUgraph graph)
{
    list_for_each(struct CUgraphNode_st, node, &graph->nodes) {
        node->copy->action = node->action;
        if (node->child)
            update_paired_nodes(node->child);
    }
}

DRIVER_CALL(cuGraphExecUpdate_v2, IN_CONTEXT,
            (CUgraphExec exec, CUgraph graph, CUgraphExecUpdateResultInfo *info), exec, graph, info)
{
    *info = (CUgraphExecUpdateResultInfo){.result = pair_nodes(exec->graph, graph)};
    REQUIRE(info->result == CU_GRAPH_EXEC_UPDATE_SUCCESS, CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE);
    update_paired_nodes(graph);
    return CUDA_SUCCESS;
}

/* As in the real driver, nodes that were added and destroyed again still count here. */
DRIVER_CALL(cuGraphExecChildGraphNodeSetParams, IN_CONTEXT,
            (CUgraphExec exec, CUgraphNode original, CUgraph graph), exec, original, graph)
{
    CUgraphNode node = graph_find_clone(exec->graph, original);
    REQUIRE(node && node->child, CUDA_ERROR_INVALID_VALUE);
    REQUIRE(node->child->nodes_created == graph->nodes_created && !pair_nodes(node->child, graph),
            CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE);
    update_paired_nodes(graph);
    return CUDA_SUCCESS;
}

static CUresult replace_action(CUgraphExec exec, CUgraphNode original, const struct action *action)
{
    CUgraphNode node = graph_find_clone(exec->graph, original);
    REQUIRE(node && node->action.kind == action->kind, CUDA_ERROR_INVALID_VALUE);
    node->action = *action;
    return CUDA_SUCCESS;
}

DRIVER_CALL(cuGraphExecKernelNodeSetParams_v2, IN_CONTEXT,
            (CUgraphExec exec, CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS *launch), exec, node,
            launch)
{
    struct action action;
    TRY(action_for_kernel(&action, launch));
    return replace_action(exec, node, &action);
}

DRIVER_CALL(cuGraphExecMemsetNodeSetParams, IN_CONTEXT,
            (CUgraphExec exec, CUgraphNode node, const CUDA_MEMSET_NODE_PARAMS *fill,
             CUcontext context),
            exec, node, fill, context)
{
    struct action action = action_for_memset(fill);
    return replace_action(exec, node, &action);
}

DRIVER_CALL(cuGraphNodeSetEnabled, IN_CONTEXT,
            (CUgraphExec exec, CUgraphNode original, unsigned enabled), exec, original, enabled)
{
    CUgraphNode node = graph_find_clone(exec->graph, original);
    REQUIRE(node, CUDA_ERROR_INVALID_VALUE);
    node->disabled = !enabled;
    return CUDA_SUCCESS;
}

static void enqueue_nodes(CUgraph graph, CUstream stream, struct task *first, struct task *last);

/* A child graph's node ends after its nodes, which begin after a task that has its edges. */
static void enqueue_node(CUgraphNode node, CUstream stream, struct task *first)
{
    CLEANUP(task_drop) struct task *opening = node->child ? task_create(stream, NULL) : NULL;
    struct task *entry = opening ? opening : node->task;
    task_follow(entry, first);
    list_for_each(struct edge, edge, &node->edges) {
        if (edge->data.type == CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC ||
            edge->data.from_port == CU_GRAPH_KERNEL_NODE_PORT_LAUNCH_ORDER)
            task_accompany(entry, edge->from->task);
        else
            task_follow(entry, edge->from->task);
    }
    if (opening) {
        task_follow(node->task, opening);
        enqueue_nodes(node->child, stream, opening, node->task);
        task_submit(opening);
    }
}

/* Neither the first nor the last task has been submitted yet, so nothing starts early. */
static void enqueue_nodes(CUgraph graph, CUstream stream, struct task *first, struct task *last)
{
    list_for_each(struct CUgraphNode_st, node, &graph->nodes) {
        node->task = task_create(stream, node->disabled ? NULL : &node->action);
        node->task->node_id = node->id;
        task_follow(last, node->task);
    }
    list_for_each(struct CUgraphNode_st, node, &graph->nodes)
        enqueue_node(node, stream, first);
    list_for_each(struct CUgraphNode_st, node, &graph->nodes) {
        task_submit(node->task);
        task_drop(&node->task);
    }
}

static bool has_work(CUgraph graph)
{
    list_for_each(struct CUgraphNode_st, node, &graph->nodes) {
        if (node->action.kind != ACTION_NOTHING)
            return true;
    }
    return false;
}

STREAM_CALL(cuGraphLaunch, _ptsz, IN_CONTEXT, (CUgraphExec exec, CUstream stream), exec, stream)
{
    REQUIRE(exec, CUDA_ERROR_INVALID_VALUE);
    TRY(stream_resolve_for_work(&stream));
    TRY(capture_forbid(stream->capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED));
    if (!has_work(exec->graph))
        return CUDA_SUCCESS;
    TRY(stream_wait_for_room(stream));
    CLEANUP(task_drop) struct task *first = task_create(stream, NULL);
    stream_order(stream, first);
    task_follow(first, exec->last_replay);
    struct task *last = task_create(stream, NULL);
    last->takes_queue_slot = true;
    stream->queued++;
    task_follow(last, first);
    enqueue_nodes(exec->graph, stream, first, last);
    task_assign(&exec->last_replay, last);
    task_drop(&stream->last_kernel);
    stream_append(stream, last);
    task_submit(first);
    return fake_settings.launch_blocking ? task_wait(last) : CUDA_SUCCESS;
}
