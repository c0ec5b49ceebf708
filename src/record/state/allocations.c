#include "record/state/allocations.h"

#include "record/state/history.h"

#include "record/host/locks.h"

#include <stdlib.h>
#include <string.h>

enum {
    FREED_KEPT = 4096,
    MAX_VARIABLES = 4096,
};

struct module_variable {
    uint64_t size;
    char name[];
};

struct freed {
    struct operation *alloc;
    struct operation call;
};

/* A handle of virtual memory. Its memory lasts until it is released and no longer mapped. */
struct memory_handle {
    uint64_t references;
    bool is_foreign;
};

static struct mutex lock = MUTEX_INIT(RANK_ALLOCATIONS);
static struct map live;    /* of struct operation */
static struct map handles; /* of struct memory_handle */
static struct freed freed[FREED_KEPT];
static uint64_t freed_count;
static uint64_t device_bytes, peak_bytes, peak_ns;
static uint64_t last_texture;
static struct map variables; /* by address */

/* A reservation starts where its first mapping does, and a physical handle is no address at all. */
static uint64_t key_of(uint64_t address, uint8_t memory)
{
    bool apart = memory == GTRACE_MEMORY_RESERVED || memory == GTRACE_MEMORY_PHYSICAL;
    return apart ? hash_mix(hash_mix(0, memory), address) : address;
}

static uint64_t bytes_on_device(const struct operation *alloc)
{
    const struct operation_shape *shape = &alloc->signature->shape;
    return trace_takes_gpu_memory(shape->memory, shape->flags) ? alloc->memory.bytes : 0;
}

static void discard(struct operation *alloc)
{
    if (alloc)
        signature_release(alloc->signature);
    free(alloc);
}

static struct operation *take_live(uint64_t key)
{
    struct operation *alloc = map_remove(&live, key);
    if (alloc)
        device_bytes -= bytes_on_device(alloc);
    return alloc;
}

/* Only a mapping has one, after its address and size. */
static uint64_t handle_of(const struct operation *alloc)
{
    return alloc->values[2];
}

static void add_handle(uint64_t value, bool is_foreign)
{
    struct memory_handle *handle = map_get_pointer(&handles, value);
    if (!handle) {
        handle = calloc(1, sizeof(*handle));
        if (!handle || !map_put_pointer(&handles, value, handle)) {
            free(handle);
            return;
        }
    }
    /* Another thread's release of the same value may have happened, with its callback yet to come.
     */
    handle->references++;
    handle->is_foreign = is_foreign;
}

static void retain_handle(uint64_t value)
{
    struct memory_handle *handle = map_get_pointer(&handles, value);
    if (handle)
        handle->references++;
}

void allocations_note_foreign_handle(uint64_t handle)
{
    HOLD(&lock);
    add_handle(handle, true);
}

void allocations_retain_handle(uint64_t handle)
{
    HOLD(&lock);
    retain_handle(handle);
}

void allocations_describe_mapping(uint64_t value, struct operation_shape *shape)
{
    HOLD(&lock);
    const struct memory_handle *handle = map_get_pointer(&handles, value);
    if (handle && handle->is_foreign)
        shape->memory = GTRACE_MEMORY_IPC;
    else if (handle)
        shape->flags |= GTRACE_FLAG_COUNTS_BY_HANDLE;
}

void allocations_add(const struct operation *alloc)
{
    uint64_t key = key_of(alloc->memory.address, alloc->signature->shape.memory);
    struct operation *copy = malloc(sizeof(*copy));
    HOLD(&lock);
    /* Another thread's free of this address has happened, but its callback has not come yet. */
    discard(take_live(key));
    if (!copy || !map_put_pointer(&live, key, copy)) {
        free(copy);
        return;
    }
    *copy = *alloc;
    signature_retain(copy->signature);
    if (copy->signature->shape.memory == GTRACE_MEMORY_PHYSICAL)
        add_handle(copy->memory.address, false);
    else
        retain_handle(handle_of(copy));
    device_bytes += bytes_on_device(copy);
    if (device_bytes > peak_bytes) {
        peak_bytes = device_bytes;
        peak_ns = alloc->entered_ns;
    }
}

/* Moves a live allocation to the freed ones, and gives its size. */
static uint64_t retire(struct ring *ring, uint64_t key, const struct operation *call)
{
    struct freed *entry = &freed[freed_count++ % FREED_KEPT];
    discard(entry->alloc);
    signature_release(entry->call.signature);

    entry->alloc = take_live(key);
    struct operation_shape shape = call->signature->shape;
    shape.kind = GTRACE_KIND_FREE;
    shape.memory = entry->alloc->signature->shape.memory;
    shape.flags |= entry->alloc->signature->shape.flags & GTRACE_FLAG_COUNTS_BY_HANDLE;
    entry->call = (struct operation){
        .signature = signature_reshape(call->signature, &shape),
        .entered_ns = call->entered_ns,
        .returned_ns = call->returned_ns,
        .memory = {entry->alloc->memory.address, entry->alloc->memory.bytes},
    };
    history_append(ring, &entry->call);
    return entry->alloc->memory.bytes;
}

/* False if the handle is unknown. */
static bool release_handle(struct ring *ring, uint64_t value, const struct operation *call)
{
    struct memory_handle *handle = map_get_pointer(&handles, value);
    if (!handle || --handle->references)
        return handle;
    free(map_remove(&handles, value));
    uint64_t key = key_of(value, GTRACE_MEMORY_PHYSICAL);
    if (map_get(&live, key))
        retire(ring, key, call);
    return true;
}

void allocations_free(struct ring *ring, const struct operation *call)
{
    HOLD(&lock);
    if (call->signature->shape.memory == GTRACE_MEMORY_PHYSICAL &&
        release_handle(ring, call->memory.address, call))
        return;
    uint64_t done = 0;
    do {
        uint64_t key = key_of(call->memory.address + done, call->signature->shape.memory);
        const struct operation *alloc = map_get_pointer(&live, key);
        /* One that is newer than this call has reused the address. */
        if (!alloc || alloc->returned_ns > call->entered_ns)
            break;
        uint64_t handle = handle_of(alloc);
        done += retire(ring, key, call);
        release_handle(ring, handle, call);
    } while (done < call->memory.bytes);

    if (!done && call->memory.address) {
        struct operation unmatched = *call;
        unmatched.state = OPERATION_RETURNED;
        history_append(ring, &unmatched);
    }
}

/* Pools and virtual memory belong to the device, and outlive a context. */
static bool ends_with_context(const struct operation *alloc, uint32_t context)
{
    uint8_t memory = alloc->signature->shape.memory;
    return alloc->signature->shape.context == context && memory != GTRACE_MEMORY_POOL &&
           !handle_of(alloc) && memory != GTRACE_MEMORY_RESERVED &&
           memory != GTRACE_MEMORY_PHYSICAL;
}

void allocations_free_context(struct ring *ring, uint32_t context, const struct operation *call)
{
    struct arena arena CLEANUP(arena_deinit) = {0};
    ARRAY(uint64_t) keys = {0};
    HOLD(&lock);
    map_for_each(entry, &live) {
        if (ends_with_context(entry->pointer, context))
            array_append(&arena, &keys, entry->key);
    }
    array_for_each(key, &keys)
        retire(ring, *key, call);
}

void allocations_note_texture(uint64_t handle)
{
    HOLD(&lock);
    last_texture = handle > last_texture ? handle : last_texture;
}

void allocations_note_variable(uint64_t address, uint64_t size, const char *name)
{
    size_t length = strlen(name) + 1;
    struct module_variable *variable = malloc(sizeof(*variable) + length);
    HOLD(&lock);
    free(map_remove(&variables, address));
    if (!variable || variables.count == MAX_VARIABLES ||
        !map_put_pointer(&variables, address, variable)) {
        free(variable);
        return;
    }
    variable->size = size;
    memcpy(variable->name, name, length);
}

void allocations_export_peak(struct trace_status *status)
{
    HOLD(&lock);
    status->peak_device_bytes = peak_bytes;
    status->peak_ns = peak_ns;
}

static struct trace_allocation export_one(struct exporter *exporter, const struct operation *alloc)
{
    return (struct trace_allocation){
        .address = alloc->memory.address,
        .size = alloc->memory.bytes,
        .signature = export_signature(exporter, alloc->signature, NULL),
        .time_ns = alloc->entered_ns,
    };
}

void allocations_export_live(struct exporter *exporter, struct trace_checkpoint *checkpoint,
                             struct arena *arena)
{
    HOLD(&lock);
    map_for_each(entry, &live)
        array_append(arena, &checkpoint->allocations, export_one(exporter, entry->pointer));
}

void allocations_export_all(struct exporter *exporter, struct trace_incident *incident)
{
    HOLD(&lock);
    incident->last_texture = last_texture;
    map_for_each(entry, &variables) {
        const struct module_variable *known = entry->pointer;
        struct trace_mapping variable = {entry->key, entry->key + known->size, true,
                                         arena_strdup(&exporter->arena, known->name)};
        array_append(&exporter->arena, &incident->variables, variable);
    }
    for (uint64_t i = freed_count > FREED_KEPT ? freed_count - FREED_KEPT : 0; i < freed_count;
         i++) {
        const struct freed *entry = &freed[i % FREED_KEPT];
        struct trace_allocation exported = export_one(exporter, entry->alloc);
        exported.freed_by = export_signature(exporter, entry->call.signature, NULL);
        exported.freed_ns = entry->call.returned_ns;
        array_append(&exporter->arena, &incident->allocations, exported);
    }
    map_for_each(entry, &live)
        array_append(&exporter->arena, &incident->allocations,
                     export_one(exporter, entry->pointer));
}
