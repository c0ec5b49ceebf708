#include "record/state/exporter.h"

#include "record/cuda/cubin.h"
#include "record/state/kernel.h"
#include "trace/lookup.h"

#include <string.h>

void exporter_deinit(struct exporter *exporter)
{
    site_exporter_deinit(&exporter->sites);
    map_deinit(&exporter->kernels);
    map_deinit(&exporter->threads);
    map_deinit(&exporter->streams);
    map_deinit(&exporter->signatures);
    arena_deinit(&exporter->arena);
    *exporter = (struct exporter){0};
}

/* Appends the entry to a table of the dictionary, remembers it under the key, and gives its id. */
#define DEFINE(exporter, table, key, entry)                                                        \
    (array_append(&(exporter)->arena, &(exporter)->dictionary.table, entry)                        \
         ? remember(&(exporter)->table, key, (exporter)->dictionary.table.count)                   \
         : 0)

static uint32_t remember(struct map *known, uint64_t key, size_t id)
{
    map_put(known, key, id);
    return (uint32_t)id;
}

uint32_t export_site(struct exporter *exporter, const struct site *site)
{
    return site_export(&exporter->sites, site, &exporter->dictionary, &exporter->arena);
}

uint32_t export_kernel(struct exporter *exporter, const struct kernel *kernel)
{
    uint32_t id = kernel ? (uint32_t)map_get(&exporter->kernels, kernel->id) : 0;
    if (id || !kernel)
        return id;
    struct trace_kernel entry = {
        .name = arena_strdup(&exporter->arena, kernel->name),
        .assertion = cubin_assertion(kernel->name_hash),
        .launches_kernels = cubin_launches_kernels(kernel->name_hash),
        .code = kernel->code ? kernel->code : cubin_of_name(kernel->name_hash),
    };
    for (uint32_t i = 0; i < kernel->parameter_count; i++)
        array_append(&exporter->arena, &entry.parameters, kernel->parameters[i]);
    return DEFINE(exporter, kernels, kernel->id, entry);
}

uint32_t export_thread(struct exporter *exporter, const struct operation_shape *shape)
{
    uint64_t key = hash_bytes(shape->tid, shape->thread_name, sizeof(shape->thread_name));
    uint32_t id = (uint32_t)map_get(&exporter->threads, key);
    if (id || !shape->tid)
        return id;
    struct trace_thread entry = {shape->tid, arena_strdup(&exporter->arena, shape->thread_name)};
    return DEFINE(exporter, threads, key, entry);
}

uint32_t export_stream(struct exporter *exporter, uint32_t number, uint32_t flags)
{
    uint32_t id = (uint32_t)map_get(&exporter->streams, number);
    if (id || !number)
        return id;
    struct trace_stream entry = {number, flags};
    return DEFINE(exporter, streams, number, entry);
}

uint32_t export_signature(struct exporter *exporter, const struct signature *signature,
                          const char *label)
{
    uint64_t key = signature_key(signature);
    key = label ? hash_bytes(key, label, strlen(label)) : key;
    uint32_t id = (uint32_t)map_get(&exporter->signatures, key);
    if (id)
        return id;
    const struct operation_shape *shape = &signature->shape;
    struct trace_signature entry = {
        .kind = shape->kind,
        .subject = shape->subject,
        .flags = shape->flags,
        .memory = shape->memory,
        .value_count = trace_kind(shape->kind)->value_count,
        .call = shape->call,
        .label = arena_strdup(&exporter->arena, label),
        .kernel = export_kernel(exporter, signature->kernel),
        .site = export_site(exporter, signature->site),
        .thread = export_thread(exporter, shape),
        .stream = export_stream(exporter, shape->stream, shape->stream_flags),
        .context = shape->context,
        .device = shape->device,
        .shared_bytes = shape->shared_bytes,
    };
    if (shape->kind == GTRACE_KIND_LAUNCH) {
        for (size_t i = 0; i < COUNT_OF(entry.cluster); i++)
            entry.cluster[i] = shape->cluster[i];
    } else {
        entry.registers = shape->registers;
        entry.occupancy = shape->occupancy;
    }
    memcpy(entry.grid, shape->grid, sizeof(entry.grid));
    memcpy(entry.block, shape->block, sizeof(entry.block));
    return DEFINE(exporter, signatures, key, entry);
}

struct trace_operation export_call_in_flight(struct exporter *exporter,
                                             const struct operation *operation)
{
    struct trace_operation exported = {
        .id = operation_id(operation),
        .signature = export_signature(exporter, operation->signature, NULL),
        .entered_ns = operation->entered_ns,
        .novelty = operation->novelty,
    };
    memcpy(exported.values, operation->values, sizeof(exported.values));
    return exported;
}

struct trace_operation export_operation(struct exporter *exporter,
                                        const struct operation *operation)
{
    struct trace_operation exported = export_call_in_flight(exporter, operation);
    exported.returned_ns = operation->returned_ns;
    return exported;
}

static trace_bytes export_bytes(struct exporter *exporter, const struct operation *operation)
{
    size_t count = operation->argument_bytes;
    uint8_t *copy =
        count ? arena_copy(&exporter->arena, operation_arguments(operation), count) : NULL;
    return (trace_bytes){.items = copy, .count = copy ? count : 0};
}

trace_bytes export_arguments(struct exporter *exporter, const struct operation *operation)
{
    bool is_launch = operation->signature->shape.kind == GTRACE_KIND_LAUNCH;
    return is_launch ? export_bytes(exporter, operation) : (trace_bytes){0};
}

void export_upload(struct exporter *exporter, const struct operation *operation,
                   struct trace_incident *incident)
{
    if (operation->signature->shape.kind != GTRACE_KIND_COPY || !operation->argument_bytes)
        return;
    struct trace_upload upload = {operation_id(operation), export_bytes(exporter, operation)};
    (void)array_append(&exporter->arena, &incident->uploads, upload);
}
