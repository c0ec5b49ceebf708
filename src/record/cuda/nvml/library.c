#include "record/cuda/nvml/library.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

struct nvml_functions nvml;

static bool loaded;
static void *_Atomic gpus[NVML_MAX_GPUS];
static atomic_bool slices[NVML_MAX_GPUS];

/* NVML counts its users and is never shut down here, so the program's own use is not disturbed. */
static void load_once(void)
{
    void *library = dlopen("libnvidia-ml.so.1", RTLD_NOW | RTLD_LOCAL);
    if (!library)
        return;
#define LOAD(name, ...) nvml.name = (__typeof__(nvml.name))dlsym(library, "nvml" #name);
    NVML_FUNCTIONS(LOAD)
    loaded = NVML_CALL(Init_v2) == NVML_SUCCESS;
}

bool nvml_load(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_once);
    return loaded;
}

/* CUDA gives a UUID as bare bytes, and NVML's text for one starts with "GPU-" or "MIG-". */
static void *find_by_uuid(const char *prefix, const char *uuid)
{
    const char *digits = strchr(uuid, '-');
    char text[96];
    snprintf(text, sizeof(text), "%s%s", prefix, digits ? digits : "");
    void *handle = NULL;
    return NVML_CALL(DeviceGetHandleByUUID, text, &handle) == NVML_SUCCESS ? handle : NULL;
}

static void *find_gpu(const char *uuid)
{
    void *gpu = find_by_uuid("GPU", uuid);
    if (gpu)
        return gpu;
    void *slice = find_by_uuid("MIG", uuid);
    if (slice && NVML_CALL(DeviceGetDeviceHandleFromMigDeviceHandle, slice, &gpu) == NVML_SUCCESS)
        return gpu;
    return NULL;
}

void *nvml_add_gpu(uint32_t ordinal, const char *uuid)
{
    if (ordinal >= NVML_MAX_GPUS || !uuid)
        return NULL;
    void *gpu = find_gpu(uuid);
    slices[ordinal] = gpu != find_by_uuid("GPU", uuid);
    gpus[ordinal] = gpu;
    return gpu;
}

void *nvml_gpu(uint32_t ordinal)
{
    return ordinal < NVML_MAX_GPUS ? gpus[ordinal] : NULL;
}

bool nvml_is_slice(uint32_t ordinal)
{
    return slices[ordinal];
}
