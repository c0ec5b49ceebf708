#include "record/incident/snapshot.h"

#include "record/cuda/devices.h"
#include "record/incident/mappings.h"
#include "record/state/allocations.h"
#include "record/state/connections.h"
#include "record/state/graph/exec.h"
#include "record/state/journal.h"
#include "record/state/thread.h"
#include "record/state/unrecognised.h"
#include "record/state/watched.h"
#include "support/lock.h"
#include "trace/lookup.h"

struct call_in_flight {
    struct stream *stream;
    struct trace_operation operation;
};

struct taking {
    struct exporter *exporter;
    struct trace_incident *incident;
    struct map graphs;  /* by version: its index in the incident, plus one */
    struct map streams; /* likewise */
    ARRAY(struct call_in_flight) in_flight;
    ARRAY(struct graph_version *) held; /* so that no address in `graphs` is reused */
};

static void taking_deinit(struct taking *taking)
{
    map_deinit(&taking->graphs);
    map_deinit(&taking->streams);
    array_for_each(call, &taking->in_flight)
        stream_release(call->stream);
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

static bool holds_stream(const struct traced_call *call)
{
    uint8_t kind = call->operation.shape.kind;
    return call->in_flight && call->stream && trace_kind(kind)->enqueued &&
           kind != GTRACE_KIND_RECORD_EVENT;
}

static void take_thread(const struct thread *thread, void *state)
{
    struct taking *taking = state;
    struct exporter *exporter = taking->exporter;
    const struct traced_call *call = &thread->latest;
    if (!call->operation.id)
        return;
    struct trace_thread_state entry = {
        .thread = export_thread(exporter, &call->operation.shape),
        .last = export_operation(exporter, &call->operation),
        .chose_device = thread->chose_device,
    };
    array_append(&exporter->arena, &taking->incident->threads, entry);
    if (!holds_stream(call))
        return;
    struct call_in_flight in_flight = {stream_retain(call->stream), entry.last};
    in_flight.operation.arguments =
        export_bytes(exporter, call->arguments, call->operation.argument_bytes);
    in_flight.operation.graph = take_graph(taking, call->graph, call->operation.values[2]);
    array_append(&exporter->arena, &taking->in_flight, in_flight);
}

static struct trace_progress *add_progress(struct taking *taking, const struct stream *stream)
{
    struct trace_progress *progress =
        array_push(&taking->exporter->arena, &taking->incident->streams);
    if (!progress)
        return NULL;
    progress->stream = export_stream(taking->exporter, stream->number, stream->flags);
    progress->context = stream->context->number;
    map_put(&taking->streams, (uintptr_t)stream, taking->incident->streams.count);
    return progress;
}

/* The first operation that the stream's memory marker does not show to have finished. */
static uint64_t read_memory_marker(const struct stream *stream)
{
    const struct queue *queue = &stream->queue;
    int32_t ahead = (int32_t)(pinned_read_word(&stream->slot) - (uint32_t)queue->first);
    uint64_t position = queue->first + (uint64_t)(ahead > 0 ? ahead : 0);
    return position < queue->end ? position : queue->end;
}

static void take_stream(struct taking *taking, struct stream *stream)
{
    struct queue *queue = &stream->queue;
    HOLD(&queue->lock);
    bool from_memory = taking->incident->kind == GTRACE_INCIDENT_FAULT && !stream->context->ended &&
                       queue->first < queue->end && queue_at(queue, queue->first)->writes_slot;
    uint64_t first = from_memory ? read_memory_marker(stream) : queue->first;
    struct trace_progress *progress =
        first < queue->end || queue->dropped ? add_progress(taking, stream) : NULL;
    if (!progress)
        return;
    progress->dropped = queue->dropped;
    if (queue->frontier >= first && queue->frontier < queue->end) {
        progress->frontier = (uint32_t)(queue->frontier - first);
        progress->seen_pending_ns = queue->seen_pending_ns;
        progress->stalled_since_ns = queue->stalled_since_ns;
    } else if (taking->incident->unwatched_ns) {
        progress->stalled_since_ns = taking->incident->time_ns - taking->incident->unwatched_ns;
    }
    if (from_memory && first < queue->end && queue_at(queue, first)->writes_slot) {
        progress->frontier = 0;
        progress->read_from_memory = true;
    }
    for (uint64_t position = first; position < queue->end; position++) {
        const struct pending *pending = queue_at(queue, position);
        struct trace_operation operation = export_operation(taking->exporter, &pending->operation);
        if (taking->incident->kind != GTRACE_INCIDENT_STALL)
            operation.arguments = journal_export_arguments(taking->exporter, &pending->operation);
        operation.graph = take_graph(taking, pending->graph, operation.values[2]);
        array_append(&taking->exporter->arena, &progress->pending, operation);
    }
}

static void add_call_in_flight(struct taking *taking, const struct call_in_flight *call)
{
    uint64_t index = map_get(&taking->streams, (uintptr_t)call->stream);
    struct trace_progress *progress =
        index ? &taking->incident->streams.items[index - 1] : add_progress(taking, call->stream);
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

/* A call joins its queue before it stops being in flight, so this order misses none. */
static bool take_unfinished(struct snapshot *snapshot)
{
    struct taking taking CLEANUP(taking_deinit) = {.exporter = &snapshot->exporter,
                                                   .incident = &snapshot->incident};
    struct stream_list list CLEANUP(stream_list_deinit) = {0};
    HOLD_FOR_READING(&context_lifetime);
    thread_visit_all(take_thread, &taking);
    bool complete = watched_copy(&list);
    for (size_t i = 0; i < list.count; i++)
        take_stream(&taking, list.streams[i]);
    array_for_each(call, &taking.in_flight)
        add_call_in_flight(&taking, call);
    /* Only a kernel in a graph can launch a graph. */
    if (snapshot->incident.graphs.count)
        graph_exec_visit_device_launchable(take_device_graph, &taking);
    return complete && !snapshot->exporter.arena.failed;
}

void snapshot_take(struct snapshot *snapshot)
{
    struct trace_incident *incident = &snapshot->incident;
    incident->shared_server = devices_are_shared();
    incident->suits_memory_markers = connections_suffice();
    /* A healthy run may record many stalls, so they hold only the unfinished work. */
    bool brief = incident->kind == GTRACE_INCIDENT_STALL;
    if (!brief)
        journal_export(&snapshot->exporter, incident);
    incident->unrecognised_call =
        take_unfinished(snapshot) ? unrecognised_call() : "a call that gtrace had no memory for";
    if (brief)
        return;
    allocations_export_all(&snapshot->exporter, incident);
    mappings_export(incident, &snapshot->exporter.arena);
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
    incident->dictionary = snapshot->exporter.dictionary;
    return incident;
}
