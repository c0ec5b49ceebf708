#include "capsule/gpu.h"

#include "kmd/kmd.h"
#include "trace/errors.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

enum {
    FEW_SMS = 8
};

bool gpu_check(struct gpu *gpu, CUresult result, const char *what)
{
    gpu->lacked_room |= result == CUDA_ERROR_OUT_OF_MEMORY;
    if (result == CUDA_ERROR_OUT_OF_MEMORY)
        snprintf(gpu->trouble, TROUBLE_SIZE, "the GPU had too little free memory to %s", what);
    else if (result != CUDA_SUCCESS)
        snprintf(gpu->trouble, TROUBLE_SIZE, "the driver refused to %s: %s (CUDA error %d)", what,
                 error_info(result)->words, result);
    return result == CUDA_SUCCESS;
}

static uint32_t architecture_of(const struct gpu *gpu, CUdevice device)
{
    int major = 0, minor = 0;
    GPU(gpu, cuDeviceGetAttribute, &major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device);
    GPU(gpu, cuDeviceGetAttribute, &minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device);
    return (uint32_t)(10 * major + minor);
}

static bool has_uuid(const struct gpu *gpu, CUdevice device, const char *wanted)
{
    CUuuid uuid;
    if (!wanted || GPU(gpu, cuDeviceGetUuid_v2, &uuid, device) != CUDA_SUCCESS)
        return false;
    const char *at = strchrnul(wanted, '-');
    for (size_t i = 0; i < sizeof(uuid.bytes); i++, at += 2) {
        char digits[3];
        snprintf(digits, sizeof(digits), "%02x", (uint8_t)uuid.bytes[i]);
        at += *at == '-';
        if (strncmp(at, digits, 2) != 0)
            return false;
    }
    return true;
}

bool gpu_choose(struct gpu *gpu, const struct gpu_choice *choice)
{
    void *library = dlopen(choice->driver ? choice->driver : "libcuda.so.1", RTLD_LAZY);
    if (!library) {
        snprintf(gpu->trouble, TROUBLE_SIZE, "there is no NVIDIA driver here: %s", dlerror());
        return false;
    }
#define BIND(function) gpu->function = dlsym(library, #function);
    GPU_FUNCTIONS(BIND)
#undef BIND
    kmd_listen(library);
    int count = 0;
    if (!gpu_check(gpu, GPU(gpu, cuInit, 0), "start") ||
        !gpu_check(gpu, GPU(gpu, cuDeviceGetCount, &count), "count the GPUs"))
        return false;
    gpu->device = -1;
    for (CUdevice device = 0; device < count; device++) {
        bool fits = !choice->architecture || architecture_of(gpu, device) == choice->architecture;
        if (fits && (gpu->device < 0 || has_uuid(gpu, device, choice->uuid)))
            gpu->device = device;
    }
    int is_shared = 0;
    if (gpu->device < 0)
        snprintf(gpu->trouble, TROUBLE_SIZE, "its code is for an sm_%u GPU, and cuda:0 is sm_%u",
                 choice->architecture, architecture_of(gpu, 0));
    else
        GPU(gpu, cuDeviceGetAttribute, &is_shared, CU_DEVICE_ATTRIBUTE_MPS_ENABLED, gpu->device);
    if (is_shared)
        snprintf(gpu->trouble, TROUBLE_SIZE,
                 "under MPS, a fault would end other processes' work too");
    return gpu->device >= 0 && !is_shared;
}

static bool set_limit(struct gpu *gpu, CUlimit limit, uint64_t bytes, const char *what)
{
    return !bytes || gpu_check(gpu, GPU(gpu, cuCtxSetLimit, limit, bytes), what);
}

bool gpu_make_context(struct gpu *gpu, const struct trace_device *jobs)
{
    CUcontext context;
    CUresult result = GPU(gpu, cuDevicePrimaryCtxRetain, &context, gpu->device);
    return gpu_check(gpu, result ? result : GPU(gpu, cuCtxSetCurrent, context),
                     "make another context") &&
           (!jobs ||
            (set_limit(gpu, CU_LIMIT_STACK_SIZE, jobs->stack_limit, "give it the job's stacks") &&
             set_limit(gpu, CU_LIMIT_MALLOC_HEAP_SIZE, jobs->heap_limit,
                       "give it the job's heap")));
}

void gpu_narrow_context(struct gpu *gpu)
{
    CUdevResource all, few;
    CUdevResourceDesc description;
    CUgreenCtx green;
    CUcontext context;
    unsigned groups = 1;
    if (!GPU(gpu, cuDeviceGetDevResource, gpu->device, &all, CU_DEV_RESOURCE_TYPE_SM) &&
        !GPU(gpu, cuDevSmResourceSplitByCount, &few, &groups, &all, NULL, 0, FEW_SMS) &&
        !GPU(gpu, cuDevResourceGenerateDesc, &description, &few, 1) &&
        !GPU(gpu, cuGreenCtxCreate, &green, description, gpu->device,
             CU_GREEN_CTX_DEFAULT_STREAM) &&
        !GPU(gpu, cuCtxFromGreenCtx, &context, green))
        GPU(gpu, cuCtxSetCurrent, context);
}

CUresult gpu_grant_access(const struct gpu *gpu, uint64_t address, uint64_t size)
{
    CUmemAccessDesc access = {{.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = gpu->device},
                              CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    return GPU(gpu, cuMemSetAccess, address, size, &access, 1);
}
