/* The entry points that give memory to another process. */
#include "memory.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* The handle names the memory's file. Like a real one, it needs a context that has not failed. */
DRIVER_CALL(cuIpcGetMemHandle, IN_CONTEXT, (CUipcMemHandle * out, CUdeviceptr address), out,
            address)
{
    const struct backing *backing = memory_backing(MEMORY_DEVICE, address);
    REQUIRE(backing, CUDA_ERROR_INVALID_VALUE);
    *out = (CUipcMemHandle){0};
    if (backing->bytes)
        snprintf(out->reserved, sizeof(out->reserved), "/proc/%d/fd/%d", getpid(), backing->file);
    fake_counts.exports++;
    return CUDA_SUCCESS;
}

/* An empty handle has no process behind it, and opens a new mebibyte. */
DRIVER_CALL(cuIpcOpenMemHandle_v2, IN_CONTEXT,
            (CUdeviceptr * out, CUipcMemHandle handle, unsigned flags), out, handle, flags)
{
    if (!*handle.reserved)
        return memory_allocate(MEMORY_IPC, 1 << 20, out);
    struct backing *backing = backing_open(open(handle.reserved, O_RDWR | O_CLOEXEC));
    REQUIRE(backing, CUDA_ERROR_INVALID_HANDLE);
    TRY(memory_allocate(MEMORY_IPC, backing->size, out));
    memory_back(*out, backing);
    return CUDA_SUCCESS;
}

DRIVER_CALL(cuIpcCloseMemHandle, IN_CONTEXT, (CUdeviceptr address), address)
{
    return memory_free(MEMORY_IPC, address);
}

/* These two work after a fault. */
DRIVER_CALL(cuMemRetainAllocationHandle, ANY_TIME,
            (CUmemGenericAllocationHandle * out, void *address), out, address)
{
    *out = (uintptr_t)backing_retain(memory_backing(MEMORY_MAPPED, (CUdeviceptr)address));
    return *out ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

DRIVER_CALL(cuMemImportFromShareableHandle, IN_CONTEXT,
            (CUmemGenericAllocationHandle * out, void *file, CUmemAllocationHandleType type), out,
            file, type)
{
    *out = (uintptr_t)backing_open(fcntl((int)(intptr_t)file, F_DUPFD_CLOEXEC, 0));
    return *out ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}
