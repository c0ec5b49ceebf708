#include "analyze/findings/stale_graph.h"

#include "analyze/common/frames.h"
#include "trace/lookup.h"

#include <inttypes.h>

enum {
    MAX_BUFFERS = 32,
    MAX_FORMER_TENSORS = 8,
};

/* torch.compile shares memory among its own graphs, and frees and revives their blocks on purpose.
 */
static bool manages_its_memory(const struct trace_dictionary *dictionary,
                               const struct trace_operation *replay)
{
    return site_has_file(dictionary, trace_signature(dictionary, replay->signature)->site,
                         "/_inductor/cudagraph_trees.py");
}

static const struct trace_graph *graph_of(const struct incident_index *index,
                                          const struct trace_operation *replay)
{
    if (!replay->graph || manages_its_memory(index->dictionary, replay))
        return NULL;
    return &index->incident->graphs.items[replay->graph - 1];
}

/* A tensor from inside a capture lies in the graph's own pool, which stays reserved for it. */
static bool was_dropped(const struct trace_tensor *tensor, const struct trace_graph *graph,
                        const struct trace_operation *replay)
{
    return tensor && !tensor->in_capture && tensor->time_ns <= graph->built_ns &&
           tensor->freed_ns > graph->built_ns && tensor->freed_ns < replay->entered_ns;
}

static void report(struct finding finding, const struct trace_tensor *former,
                   finding_list *findings, struct arena *arena)
{
    finding_add_site(&finding, ROLE_ALLOCATED, former->site, former->time_ns, arena);
    finding_add_site(&finding, ROLE_FREED, former->freed_site, former->freed_ns, arena);
    (void)array_append(arena, findings, finding);
}

static bool find_own(const struct work *work, const struct argument *argument,
                     finding_list *findings, struct arena *arena)
{
    struct incident_index *index = work->index;
    const struct trace_graph *graph = work->node ? graph_of(index, work->operation) : NULL;
    const struct trace_tensor *former =
        graph ? index_tensor(index, argument->value, graph->built_ns) : NULL;
    if (!was_dropped(former, graph, work->operation))
        return false;
    struct finding finding = {
        FINDING_STALE_GRAPH, !argument_is_surely_pointer(argument), *work, *argument,
        .tenant = index_tensor(index, argument->value, work->operation->entered_ns)};
    report(finding, former, findings, arena);
    return true;
}

/* The first node that was given the old tensor where the new one lies. Outputs are given first. */
static const struct trace_node *find_writer(struct incident_index *index,
                                            const struct trace_operation *replay,
                                            const struct trace_graph *graph,
                                            const struct trace_tensor *former,
                                            const struct trace_tensor *present)
{
    array_for_each(node, &graph->nodes) {
        struct work work = work_of(index, replay, node);
        for (struct argument argument = {0};
             !node->disabled && work_next_argument(&work, &argument);) {
            if (!index_spend(index, 1))
                return NULL;
            if (!argument.only_read && tensor_holds(former, argument.value) &&
                argument.value < present->address + present->size)
                return node;
        }
    }
    return NULL;
}

static bool find_in_replay(const struct work *work, const struct argument *argument,
                           const struct trace_tensor *present, const struct trace_operation *replay,
                           finding_list *findings, struct arena *arena)
{
    struct incident_index *index = work->index;
    const struct trace_graph *graph = graph_of(index, replay);
    size_t tried = 0;
    array_for_each(former, &index->incident->tensors) {
        if (!graph || !was_dropped(former, graph, replay) ||
            !(tensor_holds(former, present->address) || tensor_holds(present, former->address)))
            continue;
        index_start_check(index);
        const struct trace_node *node = find_writer(index, replay, graph, former, present);
        if (node) {
            struct finding finding = {FINDING_STALE_GRAPH, true, *work, *argument,
                                      .tenant = present};
            finding_add_work(&finding, ROLE_WRITER, work_of(index, replay, node), arena);
            finding_add_work(&finding, ROLE_REPLAYED, work_of(index, replay, NULL), arena);
            report(finding, former, findings, arena);
        }
        if (node || ++tried == MAX_FORMER_TENSORS)
            return node;
    }
    return false;
}

/* Only each graph's latest replay is looked at. */
static bool find_others(const struct work *work, const struct argument *argument,
                        finding_list *findings, struct arena *arena)
{
    const struct trace_incident *incident = work->index->incident;
    const struct trace_tensor *present = work_tensor(work, argument->value);
    uint64_t seen = 0;
    for (size_t i = index_position(work->index, work->operation); present && i-- > 0;) {
        const struct trace_operation *replay = &incident->recent.items[i];
        if (replay->entered_ns < present->time_ns)
            break;
        uint64_t bit = 1ULL << replay->graph % 64;
        if (replay->graph && !(seen & bit) &&
            find_in_replay(work, argument, present, replay, findings, arena))
            return true;
        seen |= bit;
    }
    return false;
}

void stale_graph_find(const struct work *work, uint64_t guilty, finding_list *findings,
                      struct arena *arena)
{
    size_t buffers = 0;
    if (!work->index->incident->graphs.count)
        return;
    for (struct argument argument = {0};
         buffers < MAX_BUFFERS && work_next_argument(work, &argument);) {
        index_start_check(work->index);
        if ((guilty && argument.value != guilty) ||
            work_address(work, &argument).class != ADDRESS_LIVE)
            continue;
        buffers++;
        if (find_own(work, &argument, findings, arena) ||
            find_others(work, &argument, findings, arena))
            return;
    }
}
