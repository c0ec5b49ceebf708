/* The entry points that allocate and free. */
#include "context.h"
#include "memory.h"
#include "stream.h"

enum {
    PITCH_ALIGNMENT = 512
};

DRIVER_CALL(cuMemAlloc_v2, IN_CONTEXT | UNSAFE, (CUdeviceptr * out, size_t size), out, size)
{
    return memory_allocate(MEMORY_DEVICE, size, out);
}

DRIVER_CALL(cuMemAllocPitch_v2, IN_CONTEXT | UNSAFE,
            (CUdeviceptr * out, size_t *pitch, size_t width, size_t height, unsigned element), out,
            pitch, width, height, element)
{
    *pitch = (width + PITCH_ALIGNMENT - 1) / PITCH_ALIGNMENT * PITCH_ALIGNMENT;
    return memory_allocate(MEMORY_DEVICE, *pitch * height, out);
}

DRIVER_CALL(cuMemAllocManaged, IN_CONTEXT | UNSAFE,
            (CUdeviceptr * out, size_t size, unsigned flags), out, size, flags)
{
    return memory_allocate(MEMORY_MANAGED, size, out);
}

DRIVER_CALL(cuMemFree_v2, IN_CONTEXT | UNSAFE, (CUdeviceptr address), address)
{
    TRY(context_drain(context_current()));
    bool freed = !address || !memory_free(MEMORY_DEVICE, address) ||
                 !memory_free(MEMORY_MANAGED, address) || !memory_free(MEMORY_POOL, address);
    return freed ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

DRIVER_CALL(cuMemHostAlloc, IN_CONTEXT | UNSAFE, (void **out, size_t size, unsigned flags), out,
            size, flags)
{
    CUdeviceptr address;
    TRY(memory_allocate(MEMORY_PINNED, size, &address));
    *out = (void *)address;
    return CUDA_SUCCESS;
}

DRIVER_CALL(cuMemAllocHost_v2, IN_CONTEXT | UNSAFE, (void **out, size_t size), out, size)
{
    return cuMemHostAlloc_body(out, size, 0);
}

DRIVER_CALL(cuMemFreeHost, IN_CONTEXT | UNSAFE, (void *memory), memory)
{
    TRY(context_drain(context_current()));
    return memory_free(MEMORY_PINNED, (CUdeviceptr)memory);
}

DRIVER_CALL(cuMemHostGetDevicePointer_v2, IN_CONTEXT,
            (CUdeviceptr * out, void *memory, unsigned flags), out, memory, flags)
{
    *out = (CUdeviceptr)memory;
    return memory_is_known(*out) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

DRIVER_CALL(cuMemHostRegister_v2, IN_CONTEXT | UNSAFE, (void *memory, size_t size, unsigned flags),
            memory, size, flags)
{
    return memory_attach(MEMORY_REGISTERED, size, (CUdeviceptr)memory);
}

DRIVER_CALL(cuMemHostUnregister, IN_CONTEXT | UNSAFE, (void *memory), memory)
{
    return memory_free(MEMORY_REGISTERED, (CUdeviceptr)memory);
}

STREAM_CALL(cuMemAllocAsync, _ptsz, IN_CONTEXT, (CUdeviceptr * out, size_t size, CUstream stream),
            out, size, stream)
{
    TRY(stream_resolve(&stream));
    /* A graph's own memory outlives its free node, since every replay uses it. */
    TRY(memory_allocate(stream->capture ? MEMORY_DEVICE : MEMORY_POOL, size, out));
    return stream_submit(
        stream, &(struct action){.kind = ACTION_ALLOCATE, .destination = *out, .bytes = size});
}

STREAM_CALL(cuMemFreeAsync, _ptsz, IN_CONTEXT, (CUdeviceptr address, CUstream stream), address,
            stream)
{
    REQUIRE(memory_is_known(address), CUDA_ERROR_INVALID_VALUE);
    return stream_submit(stream, &(struct action){.kind = ACTION_FREE, .destination = address});
}

DRIVER_CALL(cuMemAddressReserve, IN_CONTEXT,
            (CUdeviceptr * out, size_t size, size_t alignment, CUdeviceptr hint,
             unsigned long long flags),
            out, size, alignment, hint, flags)
{
    *out = hint;
    return memory_reserve_at(hint, size) ? CUDA_SUCCESS
                                         : memory_allocate(MEMORY_RESERVED, size, out);
}

DRIVER_CALL(cuMemAddressFree, IN_CONTEXT, (CUdeviceptr address, size_t size), address, size)
{
    return memory_free(MEMORY_RESERVED, address);
}

DRIVER_CALL(cuMemCreate, IN_CONTEXT,
            (CUmemGenericAllocationHandle * out, size_t size, const CUmemAllocationProp *properties,
             unsigned long long flags),
            out, size, properties, flags)
{
    REQUIRE(properties, CUDA_ERROR_INVALID_VALUE);
    if (properties->location.type == CU_MEM_LOCATION_TYPE_DEVICE)
        TRY(memory_charge((int64_t)size));
    struct backing *physical = backing_create(size);
    *out = (uintptr_t)physical;
    return CUDA_SUCCESS;
}

DRIVER_CALL(cuMulticastCreate, ANY_TIME,
            (CUmemGenericAllocationHandle * out, const CUmulticastObjectProp *properties), out,
            properties)
{
    *out = (uintptr_t)backing_create(properties->size);
    return CUDA_SUCCESS;
}

DRIVER_CALL(cuMemRelease, ANY_TIME, (CUmemGenericAllocationHandle handle), handle)
{
    struct backing *physical = (struct backing *)handle;
    if (context_current())
        memory_charge(-(int64_t)physical->size);
    backing_release(physical);
    return CUDA_SUCCESS;
}

DRIVER_CALL(cuMemMap, IN_CONTEXT,
            (CUdeviceptr address, size_t size, size_t offset, CUmemGenericAllocationHandle handle,
             unsigned long long flags),
            address, size, offset, handle, flags)
{
    REQUIRE(memory_is_known(address) && memory_is_unmapped(address), CUDA_ERROR_INVALID_VALUE);
    REQUIRE(size == ((struct backing *)handle)->size, CUDA_ERROR_NOT_SUPPORTED);
    TRY(memory_attach(MEMORY_MAPPED, size, address));
    memory_back(address, backing_retain((struct backing *)handle));
    return CUDA_SUCCESS;
}

DRIVER_CALL(cuMemSetAccess, IN_CONTEXT,
            (CUdeviceptr address, size_t size, const CUmemAccessDesc *access, size_t count),
            address, size, access, count)
{
    return memory_is_unmapped(address) ? CUDA_ERROR_INVALID_VALUE : CUDA_SUCCESS;
}

DRIVER_CALL(cuMemUnmap, IN_CONTEXT, (CUdeviceptr address, size_t size), address, size)
{
    return memory_free(MEMORY_MAPPED, address);
}

DRIVER_CALL(cuMemGetAddressRange_v2, IN_CONTEXT,
            (CUdeviceptr * base, size_t *size, CUdeviceptr address), base, size, address)
{
    return memory_get_range(address, base, size);
}

CUresult fake_allocate_own(CUdeviceptr *address, size_t size)
{
    driver_lock();
    CUresult result = memory_allocate(MEMORY_DEVICE, size, address);
    driver_unlock();
    return result;
}
