#include "record/incident/snapshot.h"

#include "record/cuda/assertions.h"
#include "record/cuda/devices.h"
#include "record/host/locks.h"
#include "record/incident/host.h"
#include "record/incident/mappings.h"
#include "record/state/allocations.h"
#include "record/state/communicators.h"
#include "record/state/connections.h"
#include "record/state/graph/exec.h"
#include "record/state/history.h"
#include "record/state/tensors.h"
#include "record/state/thread.h"
#include "record/state/unrecognised.h"
#include "record/state/watched.h"
#include "trace/lookup.h"

enum {
    MAX_REPLAYED_GRAPHS = 64,
    MAX_REPLAYS = 256,
    MAX_REPLAYED_NODES = 1 << 14,
};

struct call_in_flight {
    const struct operation_shape *shape;
    struct trace_operation operation;
};

struct taking {
    struct exporter *exporter;
    struct trace_incident *incident;
    enum snapshot_part parts;
    struct map graphs;  /* by version: its index in the incident, plus one */
    struct map streams; /* likewise, by number */
    ARRAY(struct call_in_flight) in_flight;
    ARRAY(struct graph_version *) held; /* so that no address in `graphs` is reused */
};

static void taking_deinit(struct taking *taking)
{
    map_deinit(&taking->graphs);
    map_deinit(&taking->streams);
    array_for_each(version, &taking->held)
        graph_version_release(*version);
}

static uint32_t take_graph(struct taking *taking, struct graph_version *version, uint64_t replay)
{
    struct arena *arena = &taking->exporter->arena;
    uint64_t index = version ? map_get(&taking->graphs, (uintptr_t)version) : 0;
    if (index || !version || !array_append(arena, &taking->held, graph_version_retain(version)))
        return (uint32_t)index;
    struct trace_graph graph = graph_version_export(version, replay, taking->exporter);
    if (!array_append(arena, &taking->incident->graphs, graph))
        return 0;
    map_put(&taking->graphs, (uintptr_t)version, taking->incident->graphs.count);
    return (uint32_t)taking->incident->graphs.count;
}

static bool holds_stream(const struct operation_shape *shape)
{
    return shape->stream && trace_kind(shape->kind)->enqueued &&
           shape->kind != GTRACE_KIND_RECORD_EVENT;
}

static void take_thread(struct taking *taking, const struct thread *thread)
{
    struct exporter *exporter = taking->exporter;
    const struct operation *call = thread->latest;
    if (!call)
        return;
    const struct operation_shape *shape = &call->signature->shape;
    bool in_flight = operation_state(call) == OPERATION_IN_FLIGHT;
    struct trace_thread_state entry = {
        .thread = export_thread(exporter, shape),
        .last =
            in_flight ? export_call_in_flight(exporter, call) : export_operation(exporter, call),
        .chose_device = thread->chose_device,
    };
    array_append(&exporter->arena, &taking->incident->threads, entry);
    if (!in_flight || !holds_stream(shape))
        return;
    struct call_in_flight taken = {shape, entry.last};
    taken.operation.arguments = export_arguments(exporter, call);
    if (shape->kind == GTRACE_KIND_GRAPH_LAUNCH) {
        struct graph_version *version = graph_exec_numbered(call->launch.graph);
        taken.operation.graph = take_graph(taking, version, call->launch.replay);
        graph_version_release(version);
    }
    array_append(&exporter->arena, &taking->in_flight, taken);
}

static struct trace_progress *add_progress(struct taking *taking, uint32_t stream, uint32_t flags,
                                           uint32_t context)
{
    struct trace_progress *progress =
        array_push(&taking->exporter->arena, &taking->incident->streams);
    if (!progress)
        return NULL;
    progress->stream = export_stream(taking->exporter, stream, flags);
    progress->context = context;
    map_put(&taking->streams, stream, taking->incident->streams.count);
    return progress;
}

/* The first operation that the stream's memory marker does not show to have finished. */
static uint64_t read_memory_marker(const struct stream *stream, uint64_t first, uint64_t end)
{
    int32_t ahead = (int32_t)(pinned_read_word(&stream->slot) - (uint32_t)first);
    uint64_t position = first + (uint64_t)(ahead > 0 ? ahead : 0);
    return position < end ? position : end;
}

static void take_stream(struct taking *taking, const struct stream *stream)
{
    const struct queue *queue = &stream->queue;
    uint64_t first = queue->first, end = queue_end(queue), missing = queue_missing(queue);
    bool from_memory = taking->parts & SNAPSHOT_MEMORY_MARKERS && !stream->context->ended &&
                       first < end && queue_at(queue, first)->writes_slot;
    if (from_memory)
        first = read_memory_marker(stream, first, end);
    struct trace_progress *progress =
        first < end || missing
            ? add_progress(taking, stream->number, stream->flags, stream->context->number)
            : NULL;
    if (!progress)
        return;
    progress->dropped = missing;
    if (queue->frontier >= first && queue->frontier < end) {
        progress->frontier = (uint32_t)(queue->frontier - first);
        progress->seen_pending_ns = queue->seen_pending_ns;
        progress->stalled_since_ns = queue->stalled_since_ns;
    } else if (taking->incident->unwatched_ns) {
        progress->stalled_since_ns = taking->incident->time_ns - taking->incident->unwatched_ns;
    }
    if (from_memory && first < end && queue_at(queue, first)->writes_slot) {
        progress->frontier = 0;
        progress->read_from_memory = true;
    }
    for (uint64_t position = first; position < end; position++) {
        const struct pending *pending = queue_at(queue, position);
        struct trace_operation operation = export_operation(taking->exporter, pending->operation);
        if (taking->parts & SNAPSHOT_ARGUMENTS)
            operation.arguments = export_arguments(taking->exporter, pending->operation);
        operation.graph = take_graph(taking, pending->graph, operation.launch.replay);
        array_append(&taking->exporter->arena, &progress->pending, operation);
    }
}

static void add_call_in_flight(struct taking *taking, const struct call_in_flight *call)
{
    const struct operation_shape *shape = call->shape;
    uint64_t index = map_get(&taking->streams, shape->stream);
    struct trace_progress *progress =
        index ? &taking->incident->streams.items[index - 1]
              : add_progress(taking, shape->stream, shape->stream_flags, shape->context);
    if (!progress)
        return;
    array_for_each(operation, &progress->pending) {
        if (operation->id == call->operation.id)
            return;
    }
    if (!progress->pending.count)
        progress->stalled_since_ns = call->operation.entered_ns;
    array_append(&taking->exporter->arena, &progress->pending, call->operation);
}

static void take_device_graph(struct graph_version *version, void *taking)
{
    take_graph(taking, version, 0);
}

/* A graph that has finished may have made the bad value, or written to a tensor not its own. */
static void take_replayed_graphs(struct taking *taking)
{
    struct trace_incident *incident = taking->incident;
    size_t limit = incident->graphs.count + MAX_REPLAYED_GRAPHS;
    size_t replays = 0, nodes = 0;
    for (size_t i = incident->recent.count; i-- > 0 && incident->graphs.count < limit &&
                                            replays < MAX_REPLAYS && nodes < MAX_REPLAYED_NODES;) {
        struct trace_operation *replay = &incident->recent.items[i];
        if (trace_signature(&taking->exporter->dictionary, replay->signature)->kind !=
            GTRACE_KIND_GRAPH_LAUNCH)
            continue;
        replays++;
        struct graph_version *version = graph_exec_numbered(replay->launch.graph);
        size_t known = incident->graphs.count;
        replay->graph = take_graph(taking, version, replay->launch.replay);
        nodes += replay->graph > known ? incident->graphs.items[known].nodes.count : 0;
        graph_version_release(version);
    }
}

/*
 * The program goes on meanwhile. A call joins its queue before it stops being in flight, which is
 * when it joins the history, so this order misses none.
 */
static void take_unfinished(struct taking *taking, struct history_selection *history)
{
    HOLD(&history_lock);
    if (history)
        history_select(history);
    for (const struct thread *thread = thread_list(); thread; thread = thread->next)
        take_thread(taking, thread);
    for (const struct stream *stream = watched_streams(); stream; stream = stream->next_watched)
        take_stream(taking, stream);
    array_for_each(call, &taking->in_flight)
        add_call_in_flight(taking, call);
}

static void take_calls(struct snapshot *snapshot, enum snapshot_part parts)
{
    struct taking taking CLEANUP(taking_deinit) = {
        .exporter = &snapshot->exporter, .incident = &snapshot->incident, .parts = parts};
    struct history_selection history = {0};
    HOLD_FOR_READING(&context_lifetime);
    take_unfinished(&taking, parts & SNAPSHOT_HISTORY ? &history : NULL);
    if (parts & SNAPSHOT_HISTORY)
        history_export(&history, &snapshot->exporter, &snapshot->incident);
    /* Only a kernel in a graph can launch a graph. */
    if (snapshot->incident.graphs.count)
        graph_exec_visit_device_launchable(take_device_graph, &taking);
    if (parts & SNAPSHOT_REPLAYED_GRAPHS)
        take_replayed_graphs(&taking);
}

void snapshot_take(struct snapshot *snapshot, enum snapshot_part parts)
{
    struct exporter *exporter = &snapshot->exporter;
    struct trace_incident *incident = &snapshot->incident;
    incident->shared_server = devices_are_shared();
    incident->suits_memory_markers = connections_suffice();
    take_calls(snapshot, parts);
    incident->unrecognised_call = exporter->arena.failed ? UNRECORDED_CALL : unrecognised_call();
    if (parts & SNAPSHOT_COMMUNICATORS)
        communicators_export(exporter, incident);
    if (parts & SNAPSHOT_LATEST_COLLECTIVES)
        communicators_export_latest(exporter, &incident->communicators, &exporter->arena);
    if (parts & SNAPSHOT_STACKS)
        host_export_stacks(exporter, incident);
    host_export_exception(exporter, incident);
    if (parts & SNAPSHOT_MEMORY)
        allocations_export_all(exporter, incident);
    if (parts & SNAPSHOT_TENSORS)
        tensors_export(exporter, incident);
    if (parts & SNAPSHOT_MEMORY)
        mappings_export(incident, &exporter->arena);
}

void snapshot_deinit(struct snapshot *snapshot)
{
    exporter_deinit(&snapshot->exporter);
    *snapshot = (struct snapshot){0};
}

const struct trace_incident *snapshot_incident(struct snapshot *snapshot)
{
    struct trace_incident *incident = &snapshot->incident;
    struct trace_device devices[MAX_DEVICES];
    size_t count = devices_copy(devices);
    incident->devices.count = 0;
    for (size_t i = 0; i < count; i++)
        array_append(&snapshot->exporter.arena, &incident->devices, devices[i]);
    /*
     * The driver may still have been printing when the error was first seen. On a busy GPU it can
     * print an assert and then return an unspecified failure, or never return.
     */
    if (incident->error == CUDA_ERROR_ASSERT || incident->error == CUDA_ERROR_LAUNCH_FAILED ||
        incident->kind == GTRACE_INCIDENT_HANG) {
        incident->assertion = assertions_first();
        incident->printed_ns = assertions_time();
    }
    incident->dictionary = snapshot->exporter.dictionary;
    return incident;
}
