#include "analyze/blame/finished.h"

#include "analyze/incident/fault.h"
#include "analyze/incident/timing.h"
#include "support/map.h"
#include "trace/lookup.h"

/* Beside other faulting processes, an error showed up to 0.13 s after its kernel's event. */
#define LONGEST_DELAY_NS NS_PER_SECOND

/* How many of a stream's launches are taken: that hold the instruction, or that only may. */
enum {
    MAX_MATCHING = 32,
    MAX_UNKNOWN = 8,
};

struct finished_search {
    const struct trace_incident *incident;
    struct map pending;  /* by id */
    struct map progress; /* by stream */
    struct map working;  /* streams that may have had a kernel running */
    struct map later;    /* by stream: finished launches that were passed, and taken */
    struct map taken;
    struct map settled_streams;  /* nothing earlier in these is of interest */
    struct map settled_contexts; /* likewise */
};

static void search_deinit(struct finished_search *search)
{
    map_deinit(&search->pending);
    map_deinit(&search->progress);
    map_deinit(&search->working);
    map_deinit(&search->later);
    map_deinit(&search->taken);
    map_deinit(&search->settled_streams);
    map_deinit(&search->settled_contexts);
}

static bool runs_kernels(const struct trace_signature *call)
{
    return (call->kind == GTRACE_KIND_LAUNCH || call->kind == GTRACE_KIND_GRAPH_LAUNCH) &&
           !(call->flags & GTRACE_FLAG_CAPTURED);
}

static void note_pending(struct finished_search *search)
{
    const struct trace_incident *incident = search->incident;
    array_for_each(stream, &incident->streams) {
        map_put_pointer(&search->progress, stream->stream, stream);
        array_for_each(operation, &stream->pending) {
            map_put(&search->pending, operation->id, 1);
            if (runs_kernels(trace_signature(&incident->dictionary, operation->signature)))
                map_put(&search->working, stream->stream, 1);
        }
    }
}

/* What was waited for long before the error cannot be its cause. */
static void note_wait(struct finished_search *search, const struct trace_operation *operation,
                      const struct trace_signature *call)
{
    if (operation->returned_ns + LONGEST_DELAY_NS > incident_error_time(search->incident))
        return;
    if (call->kind == GTRACE_KIND_SYNC_CONTEXT)
        map_put(&search->settled_contexts, call->context, 1);
    else if (call->kind == GTRACE_KIND_SYNC_STREAM)
        map_put(&search->settled_streams, call->stream, 1);
}

static void add_suspect(struct finished_search *search, struct blame *blame,
                        const struct trace_operation *operation, const struct trace_signature *call,
                        struct arena *arena)
{
    const struct trace_progress *stream = map_get_pointer(&search->progress, call->stream);
    struct trace_progress idle = {.stream = call->stream, .context = call->context};
    struct suspect suspect = {
        .operation = operation,
        .stream = stream ? stream : arena_copy(arena, &idle, sizeof(idle)),
        .signature = call,
        .seemed_finished = true,
        .launch = operation->launch.number,
        .replay = call->kind == GTRACE_KIND_GRAPH_LAUNCH ? operation->launch.replay : 0,
    };
    if (suspect.stream)
        (void)array_append(arena, &blame->suspects, suspect);
}

static bool is_wanted(const struct finished_search *search, const struct trace_signature *call)
{
    const struct trace_incident *incident = search->incident;
    if (trace_kernel(&incident->dictionary, call->kernel)->match == GTRACE_MATCH_SAME)
        return map_get(&search->taken, call->stream) < MAX_MATCHING;
    return instruction_fits(incident, call) && map_get(&search->later, call->stream) < MAX_UNKNOWN;
}

size_t finished_find(struct blame *blame, const struct trace_incident *incident,
                     enum finished_work which, struct arena *arena)
{
    if (!fault_may_outlast_kernel(incident))
        return 0;
    CLEANUP(search_deinit) struct finished_search search = {.incident = incident};
    note_pending(&search);
    size_t before = blame->suspects.count, overtaken = 0;
    for (size_t i = incident->recent.count; i-- > 0;) {
        const struct trace_operation *operation = &incident->recent.items[i];
        const struct trace_signature *call =
            trace_signature(&incident->dictionary, operation->signature);
        note_wait(&search, operation, call);
        if (!runs_kernels(call) || map_get(&search.pending, operation->id) ||
            map_get(&search.settled_streams, call->stream) ||
            map_get(&search.settled_contexts, call->context))
            continue;
        uint64_t later = map_get(&search.later, call->stream);
        if (is_wanted(&search, call)) {
            map_put(&search.taken, call->stream, map_get(&search.taken, call->stream) + 1);
            add_suspect(&search, blame, operation, call, arena);
            overtaken += later > 0;
        }
        map_put(&search.later, call->stream, later + 1);
        map_put(&search.working, call->stream, 1);
    }
    if (which == FINISHED_BESIDE_OTHERS && search.working.count < 2)
        blame->suspects.count = before;
    return blame->suspects.count > before ? overtaken : 0;
}
