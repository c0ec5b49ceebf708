#include "simulator.h"

#include "../support/build.h"

#include <stdlib.h>

#define SHORTEST_FREEZE_NS (1400 * NS_PER_US)
#define POLL_NS (500 * NS_PER_US)

enum {
    MAX_STREAMS = 5,
    MAX_THREADS = 3,
    MAX_CALLS = 40,
    MAX_GRAPHS = 2,
    MAX_NODES = 8,
};

struct address_range {
    uint64_t start, end;
};

struct call {
    struct trace_operation operation;
    enum gtrace_kind kind;
    bool programmatic, marked, retired;
    size_t stream, graph;
    uint64_t enqueued, mark_enqueued;
    struct address_range ran;
    uint64_t mark_reached;
    struct address_range nodes[MAX_NODES];
    uint64_t node_marks[MAX_NODES];
};

struct stream {
    uint32_t context, flags;
    uint64_t idle_at;         /* all that was enqueued so far has finished */
    uint64_t kernel_start;    /* of the kernel that a programmatic launch may overlap, or 0 */
    const struct call *stuck; /* the mark that the last poll found pending */
    uint64_t polled_at;
};

struct world {
    uint64_t random;
    bool serial;
    struct arena *arena;
    struct trace_incident *incident;
    struct stream streams[MAX_STREAMS];
    size_t stream_count;
    struct call calls[MAX_CALLS]; /* in the order of their marks */
    size_t call_count;
    uint64_t graph_idle_at[MAX_GRAPHS], replays[MAX_GRAPHS];
    uint64_t frozen_at;
};

uint64_t random_below(uint64_t *state, uint64_t limit)
{
    *state = *state * 6364136223846793005ULL + 1442695040888963407ULL;
    uint64_t mixed = (*state ^ *state >> 29) * 0xbf58476d1ce4e5b9ULL;
    return (mixed ^ mixed >> 32) % limit;
}

static uint64_t below(struct world *world, uint64_t limit)
{
    return random_below(&world->random, limit);
}

/* True one time in so many, and never for a serial program. */
static bool oddly(struct world *world, uint64_t times)
{
    return !world->serial && below(world, times) == 0;
}

/* From a microsecond to many milliseconds. */
static uint64_t some_time(struct world *world, uint64_t longest_shift)
{
    return NS_PER_US + below(world, NS_PER_US << below(world, longest_shift));
}

static uint64_t later(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

static uint32_t signature_of(struct world *world, struct trace_signature signature)
{
    return build_signature(world->arena, &world->incident->dictionary, signature);
}

static void make_streams(struct world *world)
{
    world->stream_count = 1 + below(world, MAX_STREAMS);
    for (size_t i = 0; i < world->stream_count; i++) {
        struct stream *stream = &world->streams[i];
        stream->context = i && oddly(world, 6) ? 2 : 1;
        stream->flags = !i ? GTRACE_STREAM_LEGACY : oddly(world, 2) ? 0 : GTRACE_STREAM_BLOCKING;
        build_stream(world->arena, &world->incident->dictionary, (uint32_t)i + 7, stream->flags);
    }
    /* Two blocking streams may overlap each other. */
    if (world->serial && world->stream_count > 2)
        world->stream_count = 2;
}

static void make_graph(struct world *world)
{
    struct trace_graph *graph = array_push(world->arena, &world->incident->graphs);
    graph->marked = !oddly(world, 5);
    for (uint32_t i = 0, count = 1 + (uint32_t)below(world, MAX_NODES); i < count; i++) {
        struct trace_node *node = array_push(world->arena, &graph->nodes);
        node->number = i + 1;
        node->signature = signature_of(world, (struct trace_signature){.kind = GTRACE_KIND_LAUNCH});
        node->marked = graph->marked && !oddly(world, 4);
        for (uint32_t before = 0; before < i; before++) {
            trace_ids *early = oddly(world, 2) ? &node->beside : &node->launched_after;
            trace_ids *edges = oddly(world, 4) ? early : &node->after;
            if (world->serial ? before + 1 == i : below(world, before + 1 == i ? 4 : 20) < 3)
                (void)array_append(world->arena, edges, before);
        }
    }
}

static int by_mark(const void *left, const void *right)
{
    const struct call *a = left, *b = right;
    return (a->mark_enqueued > b->mark_enqueued) - (a->mark_enqueued < b->mark_enqueued);
}

static void make_calls(struct world *world)
{
    static const enum gtrace_kind kinds[] = {
        GTRACE_KIND_LAUNCH,     GTRACE_KIND_LAUNCH,       GTRACE_KIND_LAUNCH,
        GTRACE_KIND_LAUNCH,     GTRACE_KIND_COPY,         GTRACE_KIND_MEMSET,
        GTRACE_KIND_WAIT_EVENT, GTRACE_KIND_GRAPH_LAUNCH, GTRACE_KIND_HOST_FUNCTION,
    };
    uint64_t clocks[MAX_THREADS] = {NS_PER_SECOND, NS_PER_SECOND, NS_PER_SECOND};
    size_t threads = oddly(world, 2) ? MAX_THREADS : 1;
    world->call_count = 1 + below(world, MAX_CALLS);
    for (size_t i = 0; i < world->call_count; i++) {
        struct call *call = &world->calls[i];
        uint64_t *clock = &clocks[below(world, threads)];
        uint64_t slowness = oddly(world, 8) ? 16 : 7;
        call->kind = kinds[below(world, COUNT_OF(kinds))];
        call->programmatic = call->kind == GTRACE_KIND_LAUNCH && oddly(world, 5);
        call->marked = !oddly(world, 12);
        call->stream = below(world, world->stream_count);
        call->graph = below(world, MAX_GRAPHS);
        call->operation.id = i + 1;
        call->operation.entered_ns = *clock += some_time(world, 12);
        call->enqueued = *clock += some_time(world, slowness);
        call->mark_enqueued = *clock += some_time(world, slowness);
        call->operation.returned_ns = *clock += some_time(world, slowness);
        call->operation.signature =
            signature_of(world, (struct trace_signature){
                                    .kind = call->kind,
                                    .flags = call->programmatic ? GTRACE_FLAG_PROGRAMMATIC : 0,
                                    .stream = (uint32_t)call->stream + 1,
                                    .context = world->streams[call->stream].context,
                                });
    }
    qsort(world->calls, world->call_count, sizeof(struct call), by_mark);
}

/* When the legacy stream's implicit ordering lets something new start on this stream. */
static uint64_t others_idle_at(const struct world *world, const struct stream *stream)
{
    uint64_t time = 0;
    for (const struct stream *other = world->streams; other < world->streams + world->stream_count;
         other++) {
        if (other->context == stream->context &&
            (other->flags | stream->flags) == (GTRACE_STREAM_LEGACY | GTRACE_STREAM_BLOCKING))
            time = later(time, other->idle_at);
    }
    return time;
}

static void run_replay(struct world *world, struct call *call)
{
    const struct trace_graph *graph = &world->incident->graphs.items[call->graph];
    call->ran.start = later(call->ran.start, world->graph_idle_at[call->graph] + 1);
    call->ran.end = call->ran.start;
    for (size_t i = 0; i < graph->nodes.count; i++) {
        const struct trace_node *node = &graph->nodes.items[i];
        struct address_range span = {call->ran.start, 0};
        array_for_each(before, &node->after)
            span.start = later(span.start, call->node_marks[*before]);
        array_for_each(before, &node->beside) {
            span.start = later(span.start, call->nodes[*before].start);
            span.end = later(span.end, call->nodes[*before].end);
        }
        array_for_each(before, &node->launched_after)
            span.start = later(span.start, call->nodes[*before].start);
        span.start += some_time(world, 3);
        span.end = later(span.end, span.start) + some_time(world, 13);
        call->nodes[i] = span;
        call->node_marks[i] = span.end + (node->marked ? some_time(world, 8) : 0);
        call->ran.end = later(call->ran.end, call->node_marks[i]);
    }
    world->graph_idle_at[call->graph] = call->ran.end;
    call->operation.values[2] = ++world->replays[call->graph];
    call->operation.graph = (uint32_t)call->graph + 1;
}

static void run_operation(struct world *world, struct call *call)
{
    struct stream *stream = &world->streams[call->stream];
    bool overlaps = call->programmatic && stream->kernel_start;
    uint64_t ready = later(overlaps ? stream->kernel_start : stream->idle_at, call->enqueued);
    call->ran.start = later(ready, others_idle_at(world, stream)) + some_time(world, 4);
    call->ran.end = later(call->ran.start, stream->idle_at) + some_time(world, 15);
    if (call->kind == GTRACE_KIND_WAIT_EVENT)
        call->ran.end = later(call->ran.end, world->streams[below(world, MAX_STREAMS)].idle_at);
    if (call->kind == GTRACE_KIND_GRAPH_LAUNCH)
        run_replay(world, call);
    stream->idle_at = call->ran.end;
    stream->kernel_start = call->kind == GTRACE_KIND_LAUNCH ? call->ran.start : 0;
}

static void run_mark(struct world *world, struct call *call)
{
    struct stream *stream = &world->streams[call->stream];
    uint64_t ready =
        later(later(stream->idle_at, call->mark_enqueued), others_idle_at(world, stream));
    if (call->marked)
        call->mark_reached = stream->idle_at = ready + some_time(world, 6);
}

/* The driver takes operations and marks in the order in which the threads hand them over. */
static void run_all(struct world *world)
{
    for (size_t marks = 0; marks < world->call_count;) {
        struct call *next = NULL;
        for (struct call *call = world->calls; call < world->calls + world->call_count; call++) {
            if (!call->ran.start && (!next || call->enqueued < next->enqueued))
                next = call;
        }
        if (next && next->enqueued <= world->calls[marks].mark_enqueued)
            run_operation(world, next);
        else
            run_mark(world, &world->calls[marks++]);
    }
}

static bool has_company(const struct world *world, const struct call *culprit)
{
    for (const struct call *call = world->calls; call < world->calls + world->call_count; call++) {
        if (call->kind == GTRACE_KIND_LAUNCH && call->stream != culprit->stream &&
            call->ran.start < culprit->ran.end && call->ran.end > culprit->ran.start)
            return true;
    }
    return false;
}

/* The stream may get through its next few calls too before the GPU stops. */
static uint64_t end_of_grace(struct world *world, const struct call *culprit)
{
    uint64_t end = culprit->mark_reached, more = below(world, 4);
    for (const struct call *call = culprit + 1; more && call < world->calls + world->call_count;
         call++) {
        if (call->stream == culprit->stream && call->marked) {
            end = call->mark_reached > end ? call->mark_reached : end;
            more--;
        }
    }
    return end;
}

/* An SM's error, of which the driver may have the instruction. Kernels come from a few codes. */
static void misalign(struct world *world, const struct call *culprit)
{
    struct trace_incident *incident = world->incident;
    struct trace_dictionary *dictionary = &incident->dictionary;
    incident->error = 716;
    if (culprit->marked && has_company(world, culprit) && oddly(world, 2))
        world->frozen_at = end_of_grace(world, culprit);
    if (oddly(world, 4))
        return;
    for (uint32_t code = 0; code < 3; code++) {
        struct trace_kernel kernel = {.match = code ? GTRACE_MATCH_OTHER : GTRACE_MATCH_SAME};
        (void)array_append(world->arena, &dictionary->kernels, kernel);
    }
    array_for_each(signature, &dictionary->signatures)
        signature->kernel = signature->kind == GTRACE_KIND_LAUNCH ? (uint32_t)below(world, 4) : 0;
    dictionary->signatures.items[culprit->operation.signature - 1].kernel = 1;
    incident->fault = (struct trace_fault){.kind = GTRACE_FAULT_MISALIGNED, .pc = 16, .kernel = 1};
}

static bool choose_fault(struct world *world, struct simulation *result)
{
    const struct call *call = &world->calls[below(world, world->call_count)];
    if (call->kind == GTRACE_KIND_WAIT_EVENT || call->kind == GTRACE_KIND_HOST_FUNCTION)
        return false;
    struct address_range span = call->ran;
    result->culprit_id = call->operation.id;
    result->culprit_node = -1;
    if (call->kind == GTRACE_KIND_GRAPH_LAUNCH) {
        size_t count = world->incident->graphs.items[call->graph].nodes.count;
        result->culprit_node = (int)below(world, count);
        span = call->nodes[result->culprit_node];
    }
    world->frozen_at = span.start + below(world, span.end - span.start);
    if (call->kind == GTRACE_KIND_LAUNCH && oddly(world, 3))
        misalign(world, call);
    return true;
}

static void poll_stream(struct world *world, size_t index, uint64_t now)
{
    struct stream *stream = &world->streams[index];
    uint64_t gpu_time = now < world->frozen_at ? now : world->frozen_at;
    stream->stuck = NULL;
    stream->polled_at = now;
    for (size_t i = 0; i < world->call_count && !stream->stuck; i++) {
        const struct call *call = &world->calls[i];
        if (call->stream != index || !call->marked || call->operation.returned_ns > now)
            continue;
        if (call->mark_reached > gpu_time)
            stream->stuck = call;
        for (size_t j = 0; !stream->stuck && j <= i; j++)
            world->calls[j].retired |=
                world->calls[j].stream == index && world->calls[j].operation.returned_ns <= now;
    }
}

/*
 * Polls until a query fails. One that is held up may begin before the error, and meet it. The
 * driver then recovers for a long time, and where it is not listened to nothing tells when that
 * began.
 */
static void watch(struct world *world)
{
    uint64_t visible_at = world->frozen_at + SHORTEST_FREEZE_NS + some_time(world, 15);
    bool starved = oddly(world, 3), interrupted = oddly(world, 2);
    for (uint64_t now = NS_PER_SECOND;; now += starved ? some_time(world, 16) : POLL_NS) {
        for (size_t i = 0; i < world->stream_count; i++) {
            now += oddly(world, 100) ? some_time(world, 14) : NS_PER_US;
            uint64_t lost = interrupted && oddly(world, 50) ? some_time(world, 21) : 0;
            if (now + lost >= visible_at) {
                world->incident->recovery_ns = oddly(world, 10) ? 0 : now + lost;
                world->incident->time_ns = now + lost + 18 * NS_PER_MS + some_time(world, 16);
                return;
            }
            poll_stream(world, i, now + lost);
            world->streams[i].polled_at = now;
            now += lost;
        }
    }
}

static void record_stream(struct world *world, size_t index, enum gtrace_markers markers)
{
    const struct stream *stream = &world->streams[index];
    uint64_t now = world->incident->time_ns;
    if (markers == GTRACE_MARKERS_MEMORY)
        poll_stream(world, index, now);
    struct trace_progress progress = {
        .stream = (uint32_t)index + 1, .context = stream->context, .frontier = UINT32_MAX};
    for (int in_flight = 0; in_flight < 2; in_flight++) {
        for (const struct call *call = world->calls; call < world->calls + world->call_count;
             call++) {
            struct trace_operation operation = call->operation;
            if (call->stream != index || call->retired || operation.entered_ns > now ||
                (operation.returned_ns > now) != in_flight)
                continue;
            if (in_flight) {
                operation.returned_ns = 0;
            } else if (call->marked && progress.frontier == UINT32_MAX) {
                progress.frontier = (uint32_t)progress.pending.count;
                progress.read_from_memory = markers == GTRACE_MARKERS_MEMORY;
                if (markers == GTRACE_MARKERS_EVENTS && stream->stuck == call)
                    progress.seen_pending_ns = stream->polled_at;
            }
            (void)array_append(world->arena, &progress.pending, operation);
        }
    }
    if (progress.pending.count)
        (void)array_append(world->arena, &world->incident->streams, progress);
}

static void record_graphs(struct world *world)
{
    for (const struct call *call = world->calls; call < world->calls + world->call_count; call++) {
        struct trace_graph *graph = &world->incident->graphs.items[call->graph];
        if (call->kind != GTRACE_KIND_GRAPH_LAUNCH || !graph->marked ||
            call->ran.start > world->frozen_at || call->operation.values[2] < graph->replays_begun)
            continue;
        graph->replays_begun = call->operation.values[2];
        for (size_t i = 0; i < graph->nodes.count; i++)
            graph->nodes.items[i].reached =
                graph->nodes.items[i].marked && call->node_marks[i] <= world->frozen_at;
    }
}

bool simulate(struct simulation *result, uint64_t seed, enum simulator_mode mode,
              struct arena *arena)
{
    *result = (struct simulation){.incident = {.kind = GTRACE_INCIDENT_FAULT, .error = 700}};
    struct world world = {
        .random = seed,
        .serial = mode == SIMULATE_SERIAL,
        .arena = arena,
        .incident = &result->incident,
    };
    result->markers = below(&world, 4) ? GTRACE_MARKERS_EVENTS : GTRACE_MARKERS_MEMORY;
    make_streams(&world);
    for (size_t i = 0; i < MAX_GRAPHS; i++)
        make_graph(&world);
    make_calls(&world);
    run_all(&world);
    if (!choose_fault(&world, result))
        return false;
    watch(&world);
    for (size_t i = 0; i < world.stream_count; i++)
        record_stream(&world, i, result->markers);
    record_graphs(&world);
    for (size_t i = 0; i < world.call_count; i++) {
        if (world.calls[i].operation.returned_ns <= result->incident.time_ns)
            (void)array_append(arena, &result->incident.recent, world.calls[i].operation);
    }
    return true;
}
