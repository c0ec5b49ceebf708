/* Allocations and frees. */
#include "record/calls/call.h"
#include "record/cuda/devices.h"
#include "record/cuda/driver.h"
#include "record/host/adapter.h"
#include "record/host/settings.h"
#include "record/nan/watch.h"
#include "record/progress/marker_code.h"
#include "record/state/allocations.h"

#include <string.h>

/* The first value was read from the parameter that says where to put the address. */
static void read_address(struct call_frame *frame)
{
    uint64_t *address = &frame->values[0];
    if (frame->succeeded)
        memcpy(address, (const void *)(uintptr_t)*address, sizeof(*address));
}

/* A context's first allocation comes before its work, which makes it the time to load code. */
static void allocated(struct call_frame *frame)
{
    read_address(frame);
    if (!frame->succeeded)
        return;
    marker_code_load(frame->context);
    watch_prepare(frame->context);
    ADAPTERS_CALL(memory_allocated, frame->record->signature->site);
}

/* The memory may be on any GPU, or on the host. */
static void created(struct call_frame *frame)
{
    const CUmemAllocationProp *properties = ((const cuMemCreate_params *)frame->parameters)->prop;
    allocated(frame);
    if (frame->succeeded && properties->location.type == CU_MEM_LOCATION_TYPE_DEVICE) {
        frame->shape.device = (uint32_t)properties->location.id;
        frame->shape.flags |= GTRACE_FLAG_COUNTS_BY_HANDLE;
    }
}

static void describe_mapping(struct call_frame *frame)
{
    allocations_describe_mapping(frame->values[2], &frame->shape);
}

static void got_foreign_handle(struct call_frame *frame)
{
    read_address(frame);
    if (frame->succeeded)
        allocations_note_foreign_handle(frame->values[0]);
}

static void retained_handle(struct call_frame *frame)
{
    read_address(frame);
    if (frame->succeeded)
        allocations_retain_handle(frame->values[0]);
}

static void read_pitched(struct call_frame *frame)
{
    const cuMemAllocPitch_v2_params *alloc = frame->parameters;
    read_address(frame);
    if (frame->succeeded)
        frame->values[1] = *alloc->pPitch * alloc->Height;
}

/* Whoever exported the memory chose its size. */
static void read_imported(struct call_frame *frame)
{
    uint64_t *values = frame->values;
    read_address(frame);
    CUdeviceptr base;
    size_t size;
    if (frame->succeeded &&
        ASK_DRIVER(cuMemGetAddressRange_v2, &base, &size, values[0]) == CUDA_SUCCESS)
        values[1] = base + size - values[0];
}

static void made_texture(struct call_frame *frame)
{
    read_address(frame);
    if (frame->succeeded)
        allocations_note_texture(frame->values[0]);
}

/* The runtime does not ask for a variable's size. */
static void found_in_module(struct call_frame *frame)
{
    const cuModuleGetGlobal_v2_params *find = frame->parameters;
    CUdeviceptr address;
    size_t size;
    if (frame->succeeded &&
        DRIVER(cuModuleGetGlobal_v2, &address, &size, find->hmod, find->name) == CUDA_SUCCESS)
        allocations_note_variable(address, size, find->name);
}

static void found_in_library(struct call_frame *frame)
{
    const cuLibraryGetGlobal_params *find = frame->parameters;
    CUdeviceptr address;
    size_t size;
    if (frame->succeeded &&
        DRIVER(cuLibraryGetGlobal, &address, &size, find->library, find->name) == CUDA_SUCCESS)
        allocations_note_variable(address, size, find->name);
}

static void set_limit(struct call_frame *frame)
{
    const cuCtxSetLimit_params *set = frame->parameters;
    if (frame->succeeded && frame->context)
        devices_set_limit(frame->context->device, set->limit, set->value);
}

static void allow_peer(struct call_frame *frame)
{
    const cuCtxEnablePeerAccess_params *enable = frame->parameters;
    const struct context *peer = frame->succeeded ? context_get(enable->peerContext) : NULL;
    if (peer && frame->context)
        devices_allow_peer(frame->context->device, peer->device);
}

#define ALLOC(function, type, address, size, ...)                                                  \
    CALL(function, ALLOC, .memory = GTRACE_MEMORY_##type,                                          \
         .value_at = {AT(function, address), AT(function, size)}, __VA_ARGS__)
#define IMPORT(function, address)                                                                  \
    CALL(function, ALLOC, .memory = GTRACE_MEMORY_IPC, .value_at = {AT(function, address)},        \
         .after = read_imported)
#define GETS_HANDLE(function, handle, hook)                                                        \
    CALL(function, CALL, .value_at = {AT(function, handle)}, .after = hook, .spares_context = true)
#define FREE(function, type, address, ...)                                                         \
    CALL(function, FREE, .memory = GTRACE_MEMORY_##type, .value_at[0] = AT(function, address),     \
         __VA_ARGS__)

const struct call memory_calls[] = {
    ALLOC(MemAlloc_v2, DEVICE, dptr, bytesize, .after = allocated),
    ALLOC(MemAllocPitch_v2, DEVICE, dptr, WidthInBytes, .height_at = AT(MemAllocPitch_v2, Height),
          .after = read_pitched),
    ALLOC(MemAllocManaged, MANAGED, dptr, bytesize, .after = read_address),
    FREE(MemFree_v2, DEVICE, dptr, ),

    ALLOC(MemAllocHost_v2, PINNED, pp, bytesize, .after = read_address),
    ALLOC(MemHostAlloc, PINNED, pp, bytesize, .after = read_address),
    FREE(MemFreeHost, PINNED, p, ),
    ALLOC(MemHostRegister, REGISTERED, p, bytesize, ),
    ALLOC(MemHostRegister_v2, REGISTERED, p, bytesize, ),
    FREE(MemHostUnregister, REGISTERED, p, ),

    ALLOC(MemAllocAsync, POOL, dptr, bytesize, .stream_at = AT(MemAllocAsync, hStream),
          .after = read_address),
    ALLOC(MemAllocFromPoolAsync, POOL, dptr, bytesize,
          .stream_at = AT(MemAllocFromPoolAsync, hStream), .after = read_address),
    FREE(MemFreeAsync, POOL, dptr, .stream_at = AT(MemFreeAsync, hStream)),

    ALLOC(MemAddressReserve, RESERVED, ptr, size, .after = read_address),
    FREE(MemAddressFree, RESERVED, ptr, ),
    ALLOC(MemCreate, PHYSICAL, handle, size, .after = created),
    FREE(MemRelease, PHYSICAL, handle, ),
    CALL(MemMap, ALLOC, .memory = GTRACE_MEMORY_MAPPED,
         .value_at = {AT(MemMap, ptr), AT(MemMap, size), AT(MemMap, handle)},
         .before = describe_mapping),
    FREE(MemUnmap, MAPPED, ptr, .value_at[1] = AT(MemUnmap, size)),
    GETS_HANDLE(MemImportFromShareableHandle, handle, got_foreign_handle),
    GETS_HANDLE(MulticastCreate, mcHandle, got_foreign_handle),
    GETS_HANDLE(MemRetainAllocationHandle, handle, retained_handle),

    IMPORT(IpcOpenMemHandle, pdptr),
    IMPORT(IpcOpenMemHandle_v2, pdptr),
    IMPORT(MemPoolImportPointer, ptr_out),
    IMPORT(ExternalMemoryGetMappedBuffer, devPtr),
    FREE(IpcCloseMemHandle, IPC, dptr, ),

    CALL(ModuleGetGlobal_v2, CALL, .after = found_in_module, .spares_context = true),
    CALL(LibraryGetGlobal, CALL, .after = found_in_library, .spares_context = true),
    CALL(TexObjectCreate, CALL, .value_at = {AT(TexObjectCreate, pTexObject)},
         .after = made_texture),
    CALL(SurfObjectCreate, CALL, .value_at = {AT(SurfObjectCreate, pSurfObject)},
         .after = made_texture),
    CALL(CtxSetLimit, CALL, .after = set_limit),
    CALL(CtxEnablePeerAccess, CALL, .after = allow_peer),
    {0},
};
