/* The driver, for a process that runs a job's work again. It cannot fork afterwards. */
#ifndef GTRACE_CAPSULE_GPU_H
#define GTRACE_CAPSULE_GPU_H

#include "trace/model.h"

#include <cuda.h>

#define GPU_FUNCTIONS(X)                                                                           \
    X(cuCtxFromGreenCtx)                                                                           \
    X(cuCtxSetCurrent)                                                                             \
    X(cuCtxSetLimit)                                                                               \
    X(cuDevResourceGenerateDesc)                                                                   \
    X(cuDevSmResourceSplitByCount)                                                                 \
    X(cuDeviceGetAttribute)                                                                        \
    X(cuDeviceGetCount)                                                                            \
    X(cuDeviceGetDevResource)                                                                      \
    X(cuDeviceGetUuid_v2)                                                                          \
    X(cuDevicePrimaryCtxRetain)                                                                    \
    X(cuFuncSetAttribute)                                                                          \
    X(cuGreenCtxCreate)                                                                            \
    X(cuInit)                                                                                      \
    X(cuLaunchKernelEx)                                                                            \
    X(cuMemAddressReserve)                                                                         \
    X(cuMemAlloc_v2)                                                                               \
    X(cuMemCreate)                                                                                 \
    X(cuMemFree_v2)                                                                                \
    X(cuMemGetInfo_v2)                                                                             \
    X(cuMemMap)                                                                                    \
    X(cuMemRelease)                                                                                \
    X(cuMemSetAccess)                                                                              \
    X(cuMemUnmap)                                                                                  \
    X(cuMemcpyDtoD_v2)                                                                             \
    X(cuMemcpyDtoH_v2)                                                                             \
    X(cuMemcpyHtoD_v2)                                                                             \
    X(cuMemsetD16_v2)                                                                              \
    X(cuMemsetD32_v2)                                                                              \
    X(cuMemsetD8_v2)                                                                               \
    X(cuModuleGetFunction)                                                                         \
    X(cuModuleGetGlobal_v2)                                                                        \
    X(cuModuleLoadData)                                                                            \
    X(cuStreamSynchronize)

enum {
    TROUBLE_SIZE = 256
};

struct gpu {
#define DECLARE(function) __typeof__(function) *function;
    GPU_FUNCTIONS(DECLARE)
#undef DECLARE
    CUdevice device;
    bool lacked_room; /* a call failed for want of GPU memory */
    char *trouble;    /* TROUBLE_SIZE bytes, in which a function that gives false says why */
};

/* A function that the library lacks fails, as any other call may. */
#define GPU(gpu, function, ...)                                                                    \
    ((gpu)->function ? (gpu)->function(__VA_ARGS__) : CUDA_ERROR_NOT_FOUND)

struct gpu_choice {
    const char *driver;    /* NULL for the usual libcuda */
    const char *uuid;      /* the GPU to prefer, or NULL */
    uint32_t architecture; /* that any other must have; 0 for any */
};

/* Loads the driver and chooses a GPU, which takes none of its memory. */
bool gpu_choose(struct gpu *gpu, const struct gpu_choice *choice);

/* With the limits that the job had set on this device, which may be NULL. */
bool gpu_make_context(struct gpu *gpu, const struct trace_device *jobs);

/* Moves to a context with only a few SMs, where the driver can make one. */
void gpu_narrow_context(struct gpu *gpu);

/* True for success. Otherwise says that `what` could not be done, and why. */
bool gpu_check(struct gpu *gpu, CUresult result, const char *what);

/* Lets this GPU read and write memory that was just mapped. */
CUresult gpu_grant_access(const struct gpu *gpu, uint64_t address, uint64_t size);

#endif
