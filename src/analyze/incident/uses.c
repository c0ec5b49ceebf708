#include "analyze/incident/uses.h"

bool work_was_given(const struct work *work, uint64_t address, uint64_t size,
                    struct argument *found)
{
    bool given = false;
    if (work->signature->flags & GTRACE_FLAG_CAPTURED && !work->node)
        return false;
    for (struct argument argument = {0}; work_next_argument(work, &argument);) {
        if (argument.value - address < size && (!given || argument_is_surely_pointer(&argument))) {
            *found = argument;
            given = true;
        }
    }
    return given;
}

bool work_step_back(struct work *work)
{
    struct incident_index *index = work->index;
    uint32_t number = work->node ? work->operation->graph : 0;
    const struct trace_graph *graph = number ? &index->incident->graphs.items[number - 1] : NULL;
    size_t earlier =
        graph ? ((uintptr_t)work->node - (uintptr_t)graph->nodes.items) / sizeof(*work->node) : 0;
    /* A node of a graph that was launched from the GPU is not in the replay's own. */
    if (earlier && earlier < graph->nodes.count) {
        *work = work_of(index, work->operation, &graph->nodes.items[earlier - 1]);
        return true;
    }
    const struct trace_operation *recent = index->incident->recent.items;
    size_t position = ((uintptr_t)work->operation - (uintptr_t)recent) / sizeof(*recent);
    if (position >= index->incident->recent.count)
        position = index_position(index, work->operation);
    if (!position)
        return false;
    *work = work_of(index, &recent[position - 1], NULL);
    return true;
}

const struct trace_operation *tensor_first_user(struct incident_index *index,
                                                const struct trace_tensor *tensor)
{
    array_for_each(operation, &index->incident->recent) {
        struct work work = work_of(index, operation, NULL);
        struct argument argument;
        if (operation->entered_ns < tensor->time_ns)
            continue;
        if (operation == index->incident->recent.items)
            return NULL;
        if (work_was_given(&work, tensor->address, tensor->size, &argument))
            return operation;
    }
    return NULL;
}

struct last_user range_last_user(const struct work *reader, uint64_t address, uint64_t size,
                                 uint64_t since_ns)
{
    struct last_user user = {0};
    bool may_be_followed = false;
    for (struct work other = *reader; work_step_back(&other);) {
        struct argument argument;
        if (other.operation->entered_ns < since_ns)
            continue;
        /* The record has no arguments for the nodes of finished replays. */
        may_be_followed |= other.signature->kind == GTRACE_KIND_GRAPH_LAUNCH;
        if (work_repeats(&other, reader) || !work_was_given(&other, address, size, &argument) ||
            argument.only_read)
            continue;
        if (argument_is_surely_pointer(&argument))
            return (struct last_user){other, may_be_followed ? LAST_USE_NOT_LAST : LAST_USE_SURE};
        if (!user.work.operation)
            user = (struct last_user){other, LAST_USE_DOUBTFUL};
        may_be_followed = true;
    }
    return user;
}
