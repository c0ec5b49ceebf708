#include "scene.h"

#include "../support/build.h"
#include "trace/lookup.h"

#include "analyze/diagnosis/diagnosis.h"
#include "report/words/blame.h"

#include <check.h>
#include <string.h>

struct scene scene;

static struct trace_dictionary *const dictionary = &scene.incident.dictionary;

static void add_mapping(uint64_t start, uint64_t size, bool readable, const char *path)
{
    struct trace_mapping mapping = {start, start + size, readable, path};
    (void)array_append(&scene.arena, &scene.incident.mappings, mapping);
}

void scene_start(uint32_t error)
{
    static const uint32_t stream_flags[] = {0, 0, GTRACE_STREAM_LEGACY, GTRACE_STREAM_BLOCKING,
                                            GTRACE_STREAM_BLOCKING};
    arena_deinit(&scene.arena);
    scene = (struct scene){.now_ns = NS_PER_SECOND};
    scene.incident = (struct trace_incident){.kind = GTRACE_INCIDENT_FAULT, .error = error};
    for (uint32_t i = 0; i < COUNT_OF(stream_flags); i++)
        build_stream(&scene.arena, dictionary, 7 + i, stream_flags[i]);
    build_thread(&scene.arena, dictionary, 4121, "python");
    for (uint32_t line = 1; line <= 50; line++)
        build_site(&scene.arena, dictionary, "/home/me/app.py", line, "main");
    for (uint32_t ordinal = 0; ordinal < 2; ordinal++)
        (void)array_append(&scene.arena, &scene.incident.devices,
                           (struct trace_device){.ordinal = ordinal, .total_bytes = 80ULL << 30});
    add_mapping(HEAP_ADDRESS, MIB, true, "[heap]");
    add_mapping(DEVICE_BASE, 64ULL << 30, false, NULL);
    add_mapping(GUARDED_ADDRESS, 65536, false, "/dev/zero (deleted)");
    add_mapping(STACK_ADDRESS, MIB, true, "[stack]");
}

uint32_t scene_kernel(const char *name, const uint32_t *sizes)
{
    uint32_t id = build_kernel(&scene.arena, dictionary, name);
    for (uint32_t offset = 0; *sizes; offset += (*sizes++ + 7) / 8 * 8)
        (void)array_append(&scene.arena, &dictionary->kernels.items[id - 1].parameters,
                           (struct trace_parameter){offset, *sizes});
    return id;
}

static uint32_t signature_of(const struct scene_call *call)
{
    bool streamless = (call->kind == GTRACE_KIND_ALLOC || call->kind == GTRACE_KIND_FREE) &&
                      call->memory != GTRACE_MEMORY_POOL;
    struct trace_signature signature = {
        .kind = call->kind ? call->kind : GTRACE_KIND_LAUNCH,
        .flags = call->flags,
        .memory = call->memory,
        .kernel = call->kernel,
        .site = call->line,
        .thread = 1,
        .stream = streamless     ? 0
                  : call->stream ? call->stream
                                 : MAIN,
        .context = 1,
        .device = call->device,
        .grid = {call->grid, 1, 1},
    };
    return build_signature(&scene.arena, dictionary, signature);
}

static trace_bytes arguments_of(const struct scene_call *call)
{
    size_t size = 0;
    array_for_each(parameter, &trace_kernel(dictionary, call->kernel)->parameters)
        size = parameter->offset + parameter->size;
    return (trace_bytes){.items = arena_copy(&scene.arena, call->words, size), .count = size};
}

uint64_t scene_call(struct scene_call call)
{
    struct trace_operation operation = {
        .id = scene.now_ns,
        .signature = signature_of(&call),
        .values = {call.values[0], call.values[1], call.values[2], call.values[3]},
        .entered_ns = call.overlaps ? scene.now_ns - 15 * NS_PER_US : scene.now_ns,
        .returned_ns = call.in_flight ? 0 : scene.now_ns + 10 * NS_PER_US,
        .arguments = arguments_of(&call),
        .novelty = call.novelty,
        .graph = call.graph,
    };
    scene.now_ns += 20 * NS_PER_US;
    if (!call.kind || call.kind == GTRACE_KIND_GRAPH_LAUNCH)
        operation.values[0] = ++scene.launches;
    if (call.finished)
        (void)array_append(&scene.arena, &scene.incident.recent, operation);
    else
        build_pending(&scene.arena, &scene.incident, operation);
    return operation.id;
}

uint64_t scene_allocate(uint64_t size, struct scene_call call)
{
    uint64_t address = DEVICE_BASE;
    array_for_each(allocation, &scene.incident.allocations)
        address = allocation->address + allocation->size;
    call.kind = GTRACE_KIND_ALLOC;
    call.memory = call.memory ? call.memory : GTRACE_MEMORY_DEVICE;
    struct trace_allocation allocation = {
        .address = call.values[0] ? call.values[0] : address,
        .size = size,
        .signature = signature_of(&call),
        .time_ns = scene.now_ns,
    };
    (void)array_append(&scene.arena, &scene.incident.allocations, allocation);
    scene.now_ns += 20 * NS_PER_US;
    return allocation.address;
}

void scene_free(uint64_t address, struct scene_call call)
{
    array_for_each(allocation, &scene.incident.allocations) {
        uint32_t memory = trace_signature(dictionary, allocation->signature)->memory;
        if (allocation->address != address || allocation->freed_by ||
            memory == GTRACE_MEMORY_RESERVED)
            continue;
        call.kind = GTRACE_KIND_FREE;
        call.memory = memory;
        call.values[0] = address;
        call.finished = true;
        scene_call(call);
        allocation->freed_by = (uint32_t)dictionary->signatures.count;
        allocation->freed_ns = scene.now_ns - 10 * NS_PER_US;
    }
}

uint32_t scene_graph(const struct scene_call *nodes, size_t count, size_t reached)
{
    struct trace_graph *graph = array_push(&scene.arena, &scene.incident.graphs);
    *graph = (struct trace_graph){.marked = true, .replays_begun = 1, .built_ns = scene.now_ns};
    for (uint32_t i = 0; i < count; i++) {
        struct trace_node *node = array_push(&scene.arena, &graph->nodes);
        *node = (struct trace_node){
            .signature = signature_of(&nodes[i]),
            .number = i + 1,
            .arguments = arguments_of(&nodes[i]),
            .marked = true,
            .reached = i < reached,
        };
        if (i)
            (void)array_append(&scene.arena, &node->after, i - 1);
    }
    return (uint32_t)scene.incident.graphs.count;
}

void scene_fail(uint64_t seen_before_ns)
{
    scene.incident.recovery_ns = scene.now_ns += 10 * NS_PER_MS;
    scene.incident.time_ns = scene.now_ns + 50 * NS_PER_MS;
    array_for_each(stream, &scene.incident.streams) {
        stream->seen_pending_ns = scene.now_ns - seen_before_ns;
        stream->stalled_since_ns = stream->pending.items[0].entered_ns;
    }
}

struct blame scene_blame(void)
{
    if (!scene.incident.time_ns)
        scene_fail(NS_PER_MS);
    struct blame blame;
    blame_incident(&blame, &scene.incident, scene.process.markers, &scene.arena);
    return blame;
}

struct diagnosis scene_diagnose(const struct summary *summary)
{
    if (!scene.incident.time_ns)
        scene_fail(NS_PER_MS);
    struct trace_facts facts = {
        .process = &scene.process, .incident = &scene.incident, .summary = summary};
    struct diagnosis diagnosis;
    diagnose(&diagnosis, &facts, &scene.arena);
    return diagnosis;
}

const struct finding *finding_of(const struct suspect *suspect, enum finding_kind kind)
{
    array_for_each(finding, &suspect->findings) {
        if (finding->kind == kind)
            return finding;
    }
    return NULL;
}

void assert_contains(const char *text, const char *part)
{
    ck_assert_msg(text && strstr(text, part), "\"%s\" lacks \"%s\"", text ? text : "", part);
}

const char *scene_why(struct blame blame)
{
    return blame_words(&blame, &scene.incident, &scene.arena);
}
