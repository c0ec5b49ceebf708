/*
 * libcuda makes a debugger object for each context, and the kernel module lets its owner read any
 * of its own memory objects through it. So this listens to libcuda's ioctl calls, after they have
 * returned, to learn those objects and where they are mapped. It changes none of them.
 *
 * Only memory that this process was seen to allocate is ever read, and only through a debugger of
 * the GPU that holds it: the module would take another GPU's addresses for its own. A call that
 * does not have the expected size or contents is ignored, so a changed driver costs the values and
 * gives no wrong ones.
 */
#include "kmd/kmd.h"

#include "kmd/abi.h"
#include "kmd/mappings.h"
#include "support/clock.h"
#include "support/lock.h"
#include "support/map.h"
#include "symbols/imports.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

enum {
    INNERMOST_RANK = 63,
    MAX_GPUS = 64,
    MAX_TRIES = 16,
    /* The module holds a lock while it copies, which other processes' calls wait for. */
    PIECE_SIZE = 4 << 20,
    ILLEGAL_ADDRESS = 700,
    MISALIGNED_ADDRESS = 716,
    /* Above this, an address in shared memory says which block of the cluster it is in. */
    SHARED_WINDOW = 1 << 24,
};

/* A memory object or a debugger. */
struct object {
    uint32_t client;
    uint32_t device; /* its parent */
    uint32_t handle;
    int descriptor;
    uint64_t serial;
};

static struct mutex lock = MUTEX_INIT(INNERMOST_RANK);
static atomic_bool is_listening;
static struct map memories, debuggers; /* of struct object, by key_of() */
static struct map range_sizes;         /* by start */
static mapping_table mappings;
static uint64_t last_serial;
static uint8_t gpu_uuids[MAX_GPUS][sizeof(((struct uvm_gpu *)0)->uuid)];
static size_t gpu_count;
static size_t map_array_length; /* of struct uvm_map; 0 until a call has shown it */

static _Atomic uint64_t recovery_ns;
static struct rm_sm_error sm_error;
static __thread uint64_t ecc_query_ns; /* if that was this thread's last call */

static uint64_t key_of(uint32_t client, uint32_t handle)
{
    return (uint64_t)client << 32 | handle;
}

static void add_object(struct map *objects, struct object seen)
{
    struct object *object = malloc(sizeof(*object));
    uint64_t key = key_of(seen.client, seen.handle);
    HOLD(&lock);
    free(map_remove(objects, key));
    if (object && map_put_pointer(objects, key, object)) {
        *object = seen;
        object->serial = ++last_serial;
    } else {
        free(object);
    }
}

static void note_alloc(int descriptor, const struct rm_alloc *call, size_t size)
{
    bool failed = call->rest[size == RM_SHORT_ALLOC ? 1 : size == RM_OLD_ALLOC ? 3 : 4];
    struct object object = {call->client, call->parent, call->object, descriptor, 0};
    if (!failed && call->class == RM_CLASS_GPU_MEMORY)
        add_object(&memories, object);
    else if (!failed && call->class == RM_CLASS_DEBUGGER)
        add_object(&debuggers, object);
}

static void note_heap(int descriptor, const struct rm_heap *call)
{
    if (call->function == RM_HEAP_ALLOCATE && !call->status)
        add_object(&memories,
                   (struct object){call->client, call->parent, call->object, descriptor, 0});
}

static void remove_children(struct map *objects, const struct rm_free *call)
{
    CLEANUP(arena_deinit) struct arena arena = {0};
    ARRAY(uint64_t) keys = {0};
    map_for_each(entry, objects) {
        const struct object *object = entry->pointer;
        if (object->client == call->client &&
            (call->object == call->client || call->object == object->device))
            (void)array_append(&arena, &keys, entry->key);
    }
    array_for_each(key, &keys)
        free(map_remove(objects, *key));
}

static void note_free(const struct rm_free *call)
{
    if (call->status)
        return;
    HOLD(&lock);
    free(map_remove(&memories, key_of(call->client, call->object)));
    free(map_remove(&debuggers, key_of(call->client, call->object)));
    if (call->object == call->client || call->parent == call->client) {
        remove_children(&memories, call);
        remove_children(&debuggers, call);
    }
}

/* libcuda asks for the ECC status, then reads the SMs' errors, and then clears them. */
static void note_sm_errors(const struct rm_control *call, uint64_t began_ns)
{
    atomic_compare_exchange_strong(&recovery_ns, &(uint64_t){0}, began_ns);
    const struct rm_sm_errors *errors = call->parameters;
    if (call->status || call->size != sizeof(*errors) || errors->count > RM_SMS_PER_CALL)
        return;
    HOLD(&lock);
    for (uint32_t i = 0; i < errors->count && !(sm_error.warp_status & RM_WARP_ERROR); i++)
        sm_error = errors->sms[i];
}

static uint64_t gpu_bit(const uint8_t *uuid)
{
    size_t index = 0;
    while (index < gpu_count && memcmp(gpu_uuids[index], uuid, sizeof(*gpu_uuids)) != 0)
        index++;
    if (index == gpu_count && gpu_count < MAX_GPUS)
        memcpy(gpu_uuids[gpu_count++], uuid, sizeof(*gpu_uuids));
    return 1ULL << index % MAX_GPUS;
}

/*
 * The kernel reports a bad address, where reading it would crash. Writing to a file would do as
 * well, but raises SIGXFSZ in a program whose files are limited in size.
 */
static bool is_addressable(const void *start, size_t size)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) != 0)
        return false;
    bool was_copied = write(ends[1], start, size) == (ssize_t)size;
    close(ends[0]);
    close(ends[1]);
    return was_copied;
}

/* The length of the array is the one that puts a memory object of this process in the tail. */
static const struct uvm_map_tail *find_tail(const struct uvm_map *call)
{
    static const size_t lengths[] = {UVM_SHORT_ARRAY, UVM_LONG_ARRAY};
    for (size_t i = 0; !map_array_length && i < COUNT_OF(lengths); i++) {
        const struct uvm_map_tail *tail = (const void *)&call->gpus[lengths[i]];
        if (is_addressable(tail, sizeof(*tail)) && tail->gpu_count - 1 < lengths[i] &&
            map_get(&memories, key_of(tail->client, tail->memory)))
            map_array_length = lengths[i];
    }
    return map_array_length ? (const void *)&call->gpus[map_array_length] : NULL;
}

static void note_map(const struct uvm_map *call)
{
    HOLD(&lock);
    const struct uvm_map_tail *tail = find_tail(call);
    if (!tail || tail->status || tail->gpu_count > map_array_length || !call->range.size)
        return;
    struct mapping mapping = {
        .start = call->range.start,
        .end = call->range.start + call->range.size,
        .offset = call->offset,
        .object = key_of(tail->client, tail->memory),
    };
    const struct object *memory = map_get_pointer(&memories, mapping.object);
    mapping.serial = memory ? memory->serial : 0;
    for (size_t i = 0; i < tail->gpu_count; i++)
        mapping.gpus |= gpu_bit(call->gpus[i].uuid);
    mappings_add(&mappings, mapping);
}

static void note_range_call(unsigned long request, const struct uvm_range *range)
{
    const struct uvm_unmap *unmap = (const void *)range;
    HOLD(&lock);
    if (request == UVM_CREATE_RANGE) {
        map_put(&range_sizes, range->start, range->size);
    } else if (request == UVM_FREE) {
        uint64_t size = (uintptr_t)map_remove(&range_sizes, range->start);
        mappings_remove(&mappings, range->start, range->start + size, UINT64_MAX);
    } else if (!unmap->status) {
        mappings_remove(&mappings, range->start, range->start + range->size, gpu_bit(unmap->uuid));
    }
}

static bool is_rm_call(unsigned long request, unsigned number)
{
    return _IOC_TYPE(request) == RM_TYPE && _IOC_NR(request) == number;
}

static void note_call(int descriptor, unsigned long request, const void *call, uint64_t began_ns)
{
    size_t size = _IOC_SIZE(request);
    const struct rm_control *control =
        is_rm_call(request, RM_CONTROL) && size == sizeof(*control) ? call : NULL;
    if (control && control->command == RM_READ_SM_ERRORS)
        note_sm_errors(control, ecc_query_ns ? ecc_query_ns : began_ns);
    else if (is_rm_call(request, RM_ALLOC) &&
             (size == RM_SHORT_ALLOC || size == RM_OLD_ALLOC || size == sizeof(struct rm_alloc)))
        note_alloc(descriptor, call, size);
    else if (is_rm_call(request, RM_HEAP) && size >= sizeof(struct rm_heap))
        note_heap(descriptor, call);
    else if (is_rm_call(request, RM_FREE) && size == sizeof(struct rm_free))
        note_free(call);
    else if (request == UVM_MAP)
        note_map(call);
    else if (request == UVM_CREATE_RANGE || request == UVM_FREE || request == UVM_UNMAP)
        note_range_call(request, call);
    /* A healthy context asks for it too as it is made, so by itself it dates nothing. */
    ecc_query_ns = control && control->command == RM_QUERY_ECC ? began_ns : 0;
}

static int listen_to_call(int descriptor, unsigned long request, void *call)
{
    uint64_t began_ns = clock_now();
    int result = ioctl(descriptor, request, call);
    if (result == 0 && call && is_listening) {
        int saved_errno = errno;
        note_call(descriptor, request, call, began_ns);
        errno = saved_errno;
    }
    return result;
}

void kmd_listen(void *libcuda)
{
    is_listening = true;
    import_replace(libcuda, "ioctl", listen_to_call);
}

void kmd_abandon(void)
{
    is_listening = false;
}

uint64_t kmd_recovery_time(void)
{
    return recovery_ns;
}

static bool ask_debugger(const struct object *debugger, uint32_t command, void *parameters,
                         uint32_t size)
{
    struct rm_control call = {debugger->client, debugger->handle, command, 0, parameters, size, 0};
    return ioctl(debugger->descriptor, RM_CONTROL_REQUEST, &call) == 0 && !call.status;
}

/* NULL unless it may be read. Call with the lock held. */
static const struct object *debugger_of(const struct mapping *mapping)
{
    const struct object *memory = mapping ? map_get_pointer(&memories, mapping->object) : NULL;
    if (!memory || memory->serial != mapping->serial)
        return NULL;
    map_for_each(entry, &debuggers) {
        const struct object *debugger = entry->pointer;
        if (debugger->client == memory->client && debugger->device == memory->device)
            return debugger;
    }
    return NULL;
}

void kmd_list_ranges(trace_mappings *ranges, struct arena *arena)
{
    HOLD(&lock);
    array_for_each(mapping, &mappings) {
        struct trace_mapping range = {
            .start = mapping->start, .end = mapping->end, .readable = debugger_of(mapping)};
        (void)array_append(arena, ranges, range);
    }
}

static bool locate(uint64_t address, struct mapping *mapping, struct object *debugger)
{
    HOLD(&lock);
    const struct mapping *found = mappings_find(&mappings, address);
    const struct object *reader = debugger_of(found);
    if (reader) {
        *mapping = *found;
        *debugger = *reader;
    }
    return reader;
}

/* Gives how much it read. */
static size_t read_piece(uint64_t address, void *out, size_t size)
{
    struct mapping mapping, afterwards;
    struct object debugger;
    if (!locate(address, &mapping, &debugger))
        return 0;
    size = MIN(MIN(size, PIECE_SIZE), mapping.end - address);
    struct rm_read_memory piece = {(uint32_t)mapping.object, (uint32_t)size,
                                   mapping.offset + (address - mapping.start), out};
    /* Another thread may free it meanwhile, and handles are used again at once. */
    bool was_read = ask_debugger(&debugger, RM_READ_MEMORY, &piece, sizeof(piece)) &&
                    piece.size == size && locate(address, &afterwards, &debugger) &&
                    afterwards.serial == mapping.serial;
    return was_read ? size : 0;
}

bool kmd_read(uint64_t address, void *out, size_t size)
{
    for (size_t done = 0, piece; done < size; done += piece) {
        piece = read_piece(address + done, (char *)out + done, size - done);
        if (!piece)
            return false;
    }
    return true;
}

enum kmd_reach kmd_try(void)
{
    CLEANUP(arena_deinit) struct arena arena = {0};
    trace_mappings ranges = {0};
    kmd_list_ranges(&ranges, &arena);
    uint64_t word, tried = 0;
    /* The lowest are the driver's own, and some of those may be protected. */
    for (size_t i = ranges.count; i-- > 0 && tried < MAX_TRIES;) {
        tried += ranges.items[i].readable;
        if (ranges.items[i].readable && kmd_read(ranges.items[i].start, &word, sizeof(word)))
            return KMD_READS;
    }
    return tried ? KMD_REFUSES : KMD_IS_UNKNOWN;
}

static enum gtrace_access access_of(uint32_t access)
{
    if (access == RM_ACCESS_READ)
        return GTRACE_ACCESS_READ;
    if (access == RM_ACCESS_WRITE)
        return GTRACE_ACCESS_WRITE;
    return access == RM_ACCESS_ATOMIC || access == RM_ACCESS_WEAK_ATOMIC ? GTRACE_ACCESS_ATOMIC
                                                                         : GTRACE_ACCESS_UNKNOWN;
}

/* Only the context that faulted has one. If several do, none is known to be the first. */
static struct trace_fault page_fault(void)
{
    CLEANUP(arena_deinit) struct arena arena = {0};
    ARRAY(struct object) copies = {0};
    mutex_lock(&lock);
    map_for_each(entry, &debuggers)
        (void)array_append(&arena, &copies, *(const struct object *)entry->pointer);
    mutex_unlock(&lock);
    struct trace_fault fault = {0};
    array_for_each(debugger, &copies) {
        struct rm_page_faults found = {0};
        if (!ask_debugger(debugger, RM_READ_PAGE_FAULTS, &found, sizeof(found)) || !found.count)
            continue;
        if (fault.kind || found.count > COUNT_OF(found.faults) ||
            found.faults[0].page % TRACE_FAULT_PAGE)
            return (struct trace_fault){0};
        fault = (struct trace_fault){.kind = GTRACE_FAULT_PAGE,
                                     .access = access_of(found.faults[0].access),
                                     .address = found.faults[0].page};
    }
    return fault;
}

static enum gtrace_fault kind_of(const struct rm_sm_error *error, uint32_t cuda_error)
{
    uint32_t code = error->warp_status & RM_WARP_ERROR;
    uint32_t space = error->warp_status >> RM_WARP_SPACE_SHIFT & 0xf;
    if (code == RM_WARP_MISALIGNED && cuda_error == MISALIGNED_ADDRESS)
        return GTRACE_FAULT_MISALIGNED;
    if (space == RM_WARP_SPACE_SHARED &&
        (code == RM_WARP_OUT_OF_RANGE || code == RM_WARP_BELOW_SHARED))
        return GTRACE_FAULT_SHARED;
    if (code != RM_WARP_OUT_OF_RANGE || cuda_error != ILLEGAL_ADDRESS)
        return GTRACE_FAULT_UNKNOWN;
    bool is_local = space == RM_WARP_SPACE_LOCAL || space == RM_WARP_SPACE_STACK;
    return is_local ? GTRACE_FAULT_LOCAL : GTRACE_FAULT_OUT_OF_RANGE;
}

struct trace_fault kmd_fault(uint32_t error)
{
    mutex_lock(&lock);
    struct trace_fault fault = {
        .kind = kind_of(&sm_error, error), .address = sm_error.address, .pc = sm_error.instruction};
    mutex_unlock(&lock);
    if (fault.kind == GTRACE_FAULT_SHARED)
        fault.address %= SHARED_WINDOW;
    if (fault.kind)
        return fault;
    return error == ILLEGAL_ADDRESS ? page_fault() : (struct trace_fault){0};
}
