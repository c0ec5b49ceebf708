/*
 * Work that is known to be unfinished holds up what was entered after its call returned, in its own
 * stream and across the legacy stream. So one pass in order of entry settles every operation.
 */
#include "analyze/blame/candidates.h"

#include "analyze/blame/finished.h"
#include "analyze/incident/fault.h"
#include "analyze/incident/replay.h"
#include "analyze/incident/timing.h"
#include "support/map.h"
#include "trace/lookup.h"

#include <stdlib.h>

#define NEVER UINT64_MAX

/* Operations entered after these times had not started. */
struct context_holds {
    uint64_t on_legacy_ns;
    uint64_t on_blocking_ns;
};

struct lane {
    const struct trace_progress *stream;
    struct context_holds *context;
    uint32_t flags;
    bool fresh;
    bool slipped_in;  /* another thread's launch may lie between the frontier and its mark */
    bool busy;        /* has work that may have started, which a programmatic launch can overlap */
    uint64_t done_ns; /* operations that returned before this had finished */
    uint64_t held_ns; /* operations entered after this had not started */
    uint64_t overlap_ns;   /* likewise, except programmatic launches */
    size_t old_candidates; /* entered before the freeze window */
};

struct step {
    const struct trace_operation *operation;
    struct lane *lane;
};

struct graph_state {
    struct replay_progress progress;
    bool read;
    bool listed; /* its nodes are among the suspects */
};

struct candidate_search {
    const struct trace_incident *incident;
    enum gtrace_markers markers;
    struct arena *arena;
    struct blame *blame;
    struct doubts doubts;
    bool trusts_timing;
    bool saw_latecomer; /* an operation was ruled out for being entered after the error */
    bool saw_replay;
    uint64_t error_ns;
    uint64_t assert_ns;
    uint64_t hang_ns; /* streams stalled for this long are part of a hang */
    struct lane *lanes;
    struct graph_state *graphs;
    ARRAY(struct step) steps; /* in order of entry */
};

enum replay_stage {
    STAGE_UNKNOWN, /* not a replay of a marked graph */
    STAGE_OVER,
    STAGE_BEGUN,
    STAGE_TO_COME,
};

static void lower(uint64_t *bound, uint64_t time_ns)
{
    if (time_ns && time_ns < *bound)
        *bound = time_ns;
}

static bool is_hang(const struct candidate_search *search)
{
    return incident_is_standstill(search->incident);
}

static bool is_within_window(const struct candidate_search *search, uint64_t time_ns)
{
    return time_ns >= search->error_ns || search->error_ns - time_ns <= FREEZE_WINDOW_NS;
}

static const struct trace_graph *graph_of(const struct candidate_search *search,
                                          const struct trace_operation *operation)
{
    const struct trace_incident *incident = search->incident;
    uint32_t kind = trace_signature(&incident->dictionary, operation->signature)->kind;
    if (kind != GTRACE_KIND_GRAPH_LAUNCH || !operation->graph ||
        operation->graph > incident->graphs.count)
        return NULL;
    return &incident->graphs.items[operation->graph - 1];
}

static enum replay_stage stage_of(const struct candidate_search *search,
                                  const struct trace_operation *operation)
{
    const struct trace_graph *graph = graph_of(search, operation);
    uint64_t replay = operation->launch.replay;
    if (!graph || !graph->marked || !replay)
        return STAGE_UNKNOWN;
    if (replay == graph->replays_begun)
        return STAGE_BEGUN;
    return replay < graph->replays_begun ? STAGE_OVER : STAGE_TO_COME;
}

static struct graph_state *graph_state_at(struct candidate_search *search, size_t index)
{
    struct graph_state *state = &search->graphs[index];
    if (!state->read)
        state->progress = replay_progress(&search->incident->graphs.items[index], search->arena);
    state->read = true;
    return state;
}

static struct graph_state *graph_state_of(struct candidate_search *search,
                                          const struct trace_operation *replay)
{
    return graph_state_at(search, replay->graph - 1);
}

static bool is_frontier(const struct step *step)
{
    const struct trace_progress *stream = step->lane->stream;
    return (size_t)(step->operation - stream->pending.items) == stream->frontier;
}

static bool can_be_blamed(const struct candidate_search *search, uint32_t kind)
{
    bool waits = kind == GTRACE_KIND_WAIT_EVENT || kind == GTRACE_KIND_WAIT_VALUE ||
                 kind == GTRACE_KIND_HOST_FUNCTION;
    return trace_kind(kind)->can_fault || (waits && is_hang(search));
}

static void add_suspect(struct candidate_search *search, struct suspect suspect)
{
    search->doubts.unknown_work |=
        trace_kind(suspect.signature->kind) == trace_kind(GTRACE_KIND_UNKNOWN);
    (void)array_append(search->arena, &search->blame->suspects, suspect);
}

static void add_nodes(struct candidate_search *search, struct suspect replay,
                      struct graph_state *state)
{
    state->listed = true;
    replay.node_count = state->progress.work_count;
    for (size_t i = 0; i < replay.graph->nodes.count; i++) {
        replay.node = &replay.graph->nodes.items[i];
        replay.signature = trace_signature(&search->incident->dictionary, replay.node->signature);
        if (state->progress.states[i] == NODE_MAY_RUN && !replay.node->disabled &&
            can_be_blamed(search, replay.signature->kind))
            add_suspect(search, replay);
    }
}

/* Such a graph runs beside the replay that launched it, or after all that replay's nodes. */
static void add_device_launches(struct candidate_search *search, struct suspect replay)
{
    const struct trace_incident *incident = search->incident;
    for (size_t i = 0; !search->saw_replay && i < incident->graphs.count; i++) {
        if (!incident->graphs.items[i].device_launchable ||
            &incident->graphs.items[i] == replay.graph)
            continue;
        struct suspect launched = replay;
        launched.graph = &incident->graphs.items[i];
        launched.from_device = search->doubts.device_launch = true;
        if (graph_state_at(search, i)->progress.states)
            add_nodes(search, launched, graph_state_at(search, i));
    }
    search->saw_replay = true;
}

/* Replays of a graph never overlap, so its nodes are listed once and further replays as wholes. */
static void add_replay(struct candidate_search *search, struct suspect replay)
{
    const struct trace_graph *graph = replay.graph;
    bool followed = stage_of(search, replay.operation) == STAGE_BEGUN;
    if (!followed || !graph->nodes.count) {
        search->doubts.unmarked_graph = true;
        search->doubts.unmarked_because = graph ? graph->unmarked_because : NULL;
    }
    struct graph_state *state = graph ? graph_state_of(search, replay.operation) : NULL;
    if (!state || !state->progress.states || !graph->nodes.count || state->listed ||
        (graph->marked && !followed))
        add_suspect(search, replay);
    else
        add_nodes(search, replay, state);
    add_device_launches(search, replay);
}

static void add_candidate(struct candidate_search *search, const struct step *step,
                          const struct trace_signature *call)
{
    const struct trace_operation *operation = step->operation;
    struct suspect suspect = {
        .operation = operation,
        .stream = step->lane->stream,
        .signature = call,
        .graph = graph_of(search, operation),
        .launch = trace_kind(call->kind)->numbered ? operation->launch.number : 0,
        .stalled_ns =
            is_hang(search) ? stream_stalled_for(search->incident, step->lane->stream) : 0,
    };
    if (suspect.stalled_ns < search->hang_ns)
        return;
    if (!step->lane->fresh && !is_within_window(search, operation->entered_ns))
        search->doubts.late |= ++step->lane->old_candidates > 1;
    if (call->kind == GTRACE_KIND_GRAPH_LAUNCH) {
        suspect.replay = operation->launch.replay;
        add_replay(search, suspect);
    } else {
        add_suspect(search, suspect);
    }
}

/* Notes that the step, or its mark, is still to come. */
static void hold(const struct step *step, bool may_be_overlapped)
{
    struct lane *lane = step->lane;
    uint64_t returned_ns = step->operation->returned_ns;
    lower(may_be_overlapped ? &lane->overlap_ns : &lane->held_ns, returned_ns);
    if (lane->flags & GTRACE_STREAM_LEGACY)
        lower(&lane->context->on_blocking_ns, returned_ns);
    else if (lane->flags & GTRACE_STREAM_BLOCKING)
        lower(&lane->context->on_legacy_ns, returned_ns);
}

static bool is_held(const struct step *step, const struct trace_signature *call)
{
    const struct lane *lane = step->lane;
    uint64_t bound_ns = lane->held_ns;
    if (!(call->flags & GTRACE_FLAG_PROGRAMMATIC) || !lane->busy)
        lower(&bound_ns, lane->overlap_ns);
    if (lane->flags & GTRACE_STREAM_LEGACY)
        lower(&bound_ns, lane->context->on_legacy_ns);
    else if (lane->flags & GTRACE_STREAM_BLOCKING)
        lower(&bound_ns, lane->context->on_blocking_ns);
    return step->operation->entered_ns > bound_ns;
}

static bool is_done(const struct step *step)
{
    return step->operation->returned_ns && step->operation->returned_ns < step->lane->done_ns;
}

static void settle(struct candidate_search *search, const struct step *step)
{
    const struct trace_operation *operation = step->operation;
    const struct trace_signature *call =
        trace_signature(&search->incident->dictionary, operation->signature);
    bool works = trace_kind(call->kind)->can_fault && call->kind != GTRACE_KIND_WAIT_VALUE;
    enum replay_stage stage = stage_of(search, operation);
    if (is_done(step)) {
        /* A graph's markers show that it ended, and finished.c looks only at what left the list. */
        if (call->kind == GTRACE_KIND_LAUNCH && fault_may_outlast_kernel(search->incident))
            add_candidate(search, step, call);
        return;
    }
    if (stage == STAGE_TO_COME || (stage == STAGE_UNKNOWN && is_held(step, call))) {
        hold(step, !works); /* a record or a wait may not break a programmatic chain */
        return;
    }
    step->lane->busy |= works;
    if ((step->lane->fresh && is_frontier(step)) ||
        (stage == STAGE_BEGUN && graph_state_of(search, operation)->progress.unfinished))
        hold(step, true);
    if (stage == STAGE_OVER || !can_be_blamed(search, call->kind))
        return;
    if (operation->entered_ns > search->assert_ns ||
        (search->trusts_timing && operation->entered_ns > search->error_ns))
        search->saw_latecomer = true;
    else
        add_candidate(search, step, call);
}

static bool is_fresh(const struct candidate_search *search, const struct trace_progress *stream)
{
    if (search->markers == GTRACE_MARKERS_OFF)
        return false;
    if (is_hang(search))
        return !incident_was_unwatched(search->incident);
    return stream->read_from_memory || stream->seen_pending_ns >= search->assert_ns ||
           (search->trusts_timing && stream->seen_pending_ns &&
            is_within_window(search, stream->seen_pending_ns));
}

static void settle_all(struct candidate_search *search)
{
    search->blame->suspects.count = 0;
    search->doubts = (struct doubts){0};
    search->saw_replay = false;
    for (size_t i = 0; i < search->incident->graphs.count; i++)
        search->graphs[i].listed = false;
    for (size_t i = 0; i < search->incident->streams.count; i++) {
        struct lane *lane = &search->lanes[i];
        lane->fresh = is_fresh(search, lane->stream);
        lane->held_ns = lane->overlap_ns = NEVER;
        lane->busy = lane->slipped_in;
        lane->old_candidates = 0;
        *lane->context = (struct context_holds){NEVER, NEVER};
    }
    array_for_each(step, &search->steps)
        settle(search, step);
}

static void distrust_timing(struct candidate_search *search)
{
    search->trusts_timing = false;
    search->assert_ns = NEVER;
}

/*
 * Markers in graphs cannot be stale. If they show progress that the timing rules out, the GPU froze
 * later than it should have, and no timing of this incident can be believed.
 */
static void read_graph_markers(struct candidate_search *search)
{
    array_for_each(step, &search->steps) {
        enum replay_stage stage = stage_of(search, step->operation);
        if (stage == STAGE_BEGUN || stage == STAGE_OVER)
            step->lane->done_ns = step->operation->entered_ns;
    }
    array_for_each(step, &search->steps) {
        const struct lane *lane = step->lane;
        bool overtaken = is_frontier(step) && is_done(step) && !lane->stream->read_from_memory &&
                         is_fresh(search, lane->stream);
        if (overtaken || lane->done_ns > search->error_ns)
            distrust_timing(search);
    }
}

static int compare_steps(const void *left, const void *right)
{
    const struct step *a = left, *b = right;
    if (a->operation->entered_ns != b->operation->entered_ns)
        return a->operation->entered_ns < b->operation->entered_ns ? -1 : 1;
    if (a->lane != b->lane)
        return a->lane < b->lane ? -1 : 1;
    return (a->operation > b->operation) - (a->operation < b->operation);
}

static bool add_lane(struct candidate_search *search, struct lane *lane, struct map *contexts)
{
    const struct trace_progress *stream = lane->stream;
    lane->flags = trace_stream(&search->incident->dictionary, stream->stream)->flags;
    lane->context = map_get_pointer(contexts, stream->context);
    if (!lane->context)
        lane->context = arena_alloc(search->arena, 1, sizeof(*lane->context));
    if (!lane->context || !map_put_pointer(contexts, stream->context, lane->context))
        return false;
    array_for_each(operation, &stream->pending) {
        if (!array_append(search->arena, &search->steps, (struct step){operation, lane}))
            return false;
    }
    return true;
}

static bool find_slipped_launches(struct candidate_search *search)
{
    const struct trace_incident *incident = search->incident;
    CLEANUP(map_deinit) struct map lanes = {0};
    for (struct lane *lane = search->lanes; lane < search->lanes + incident->streams.count;
         lane++) {
        if (lane->stream->frontier < lane->stream->pending.count &&
            !map_put_pointer(&lanes, lane->stream->stream, lane))
            return false;
    }
    array_for_each(operation, &incident->recent) {
        const struct trace_signature *call =
            trace_signature(&incident->dictionary, operation->signature);
        struct lane *lane = map_get_pointer(&lanes, call->stream);
        if (!lane || call->kind != GTRACE_KIND_LAUNCH)
            continue;
        const struct trace_operation *frontier =
            &lane->stream->pending.items[lane->stream->frontier];
        lane->slipped_in |= operation->entered_ns < frontier->returned_ns &&
                            operation->returned_ns > frontier->entered_ns;
    }
    return true;
}

static bool prepare(struct candidate_search *search)
{
    const struct trace_incident *incident = search->incident;
    search->lanes = arena_alloc(search->arena, incident->streams.count, sizeof(*search->lanes));
    search->graphs = arena_alloc(search->arena, incident->graphs.count, sizeof(*search->graphs));
    if (!search->lanes || !search->graphs)
        return false;
    CLEANUP(map_deinit) struct map contexts = {0};
    for (size_t i = 0; i < incident->streams.count; i++) {
        search->lanes[i].stream = &incident->streams.items[i];
        if (!add_lane(search, &search->lanes[i], &contexts))
            return false;
    }
    if (search->steps.count)
        qsort(search->steps.items, search->steps.count, sizeof(struct step), compare_steps);
    return find_slipped_launches(search);
}

/* The threshold, or the longest stall if none has quite reached it. */
static uint64_t hang_length(const struct trace_incident *incident)
{
    uint64_t longest = 0;
    array_for_each(stream, &incident->streams) {
        uint64_t stalled_ns = stream_stalled_for(incident, stream);
        longest = stalled_ns > longest ? stalled_ns : longest;
    }
    /* Half, because the stream that holds up the others may have stalled a little after them. */
    return (longest < incident->hang_threshold_ns ? longest : incident->hang_threshold_ns) / 2;
}

static void add_finished(struct candidate_search *search, enum finished_work which)
{
    size_t before = search->blame->suspects.count;
    search->doubts.long_finished =
        finished_find(search->blame, search->incident, which, search->arena);
    for (size_t i = before; i < search->blame->suspects.count; i++)
        search->doubts.unmarked_graph |= search->blame->suspects.items[i].replay != 0;
}

static bool any_fits(const struct candidate_search *search)
{
    array_for_each(suspect, &search->blame->suspects) {
        if (instruction_fits(search->incident, suspect->signature))
            return true;
    }
    return false;
}

struct doubts candidates_find(struct blame *blame, const struct trace_incident *incident,
                              enum gtrace_markers markers, bool trusts_freeze, struct arena *arena)
{
    struct candidate_search search = {
        .incident = incident,
        .markers = markers,
        .arena = arena,
        .blame = blame,
        .error_ns = incident_error_time(incident),
        .assert_ns = incident_assert_time(incident),
    };
    search.trusts_timing = trusts_freeze && !is_hang(&search);
    search.hang_ns = is_hang(&search) ? hang_length(incident) : 0;
    if (!prepare(&search)) {
        arena->failed = true;
        return search.doubts;
    }
    read_graph_markers(&search);
    settle_all(&search);
    add_finished(&search, FINISHED_BESIDE_OTHERS);
    /* Something failed, so if nothing that is left can have, too much was ruled out. */
    if (!any_fits(&search) && (search.saw_latecomer || fault_may_outlast_kernel(incident))) {
        distrust_timing(&search);
        settle_all(&search);
        add_finished(&search, FINISHED_ANYWHERE);
    }
    return search.doubts;
}
