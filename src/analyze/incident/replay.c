#include "analyze/incident/replay.h"

static void finish_all(const trace_ids *predecessors, size_t node, uint8_t *states)
{
    array_for_each(predecessor, predecessors) {
        if (*predecessor < node)
            states[*predecessor] = NODE_FINISHED;
    }
}

/* Kernels complete in order over a programmatic edge, but not over a launch-order one. */
static void find_finished(const struct trace_graph *graph, uint8_t *states)
{
    for (size_t i = graph->nodes.count; i-- > 0;) {
        const struct trace_node *node = &graph->nodes.items[i];
        if (node->marked && node->reached)
            states[i] = NODE_FINISHED;
        if (states[i] == NODE_FINISHED) {
            finish_all(&node->after, i, states);
            finish_all(&node->beside, i, states);
        }
    }
}

static bool any_not_started(const trace_ids *predecessors, size_t node, const uint8_t *states)
{
    array_for_each(predecessor, predecessors) {
        if (*predecessor < node && states[*predecessor] == NODE_NOT_STARTED)
            return true;
    }
    return false;
}

static bool is_held_up(const struct trace_graph *graph, size_t index, const uint8_t *states)
{
    const struct trace_node *node = &graph->nodes.items[index];
    array_for_each(before, &node->after) {
        if (*before < index && states[*before] != NODE_FINISHED &&
            (graph->nodes.items[*before].marked || states[*before] == NODE_NOT_STARTED))
            return true;
    }
    return any_not_started(&node->beside, index, states) ||
           any_not_started(&node->launched_after, index, states);
}

struct replay_progress replay_progress(const struct trace_graph *graph, struct arena *arena)
{
    uint8_t *states = arena_alloc(arena, graph->nodes.count, sizeof(*states));
    struct replay_progress progress = {.states = states};
    if (!states)
        return progress;
    if (graph->marked)
        find_finished(graph, states);
    for (size_t i = 0; i < graph->nodes.count; i++) {
        progress.work_count += graph->nodes.items[i].number != 0;
        if (!graph->marked || states[i] == NODE_FINISHED)
            continue;
        progress.unfinished |= graph->nodes.items[i].marked;
        if (is_held_up(graph, i, states))
            states[i] = NODE_NOT_STARTED;
    }
    return progress;
}
