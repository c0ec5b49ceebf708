/* What the devices say about themselves. */
#include "context.h"

#include <stdio.h>
#include <stdlib.h>

static const int attributes[CU_DEVICE_ATTRIBUTE_MAX] = {
    [CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK] = 1024,
    [CU_DEVICE_ATTRIBUTE_WARP_SIZE] = 32,
    [CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT] = 132,
    [CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR] = 2048,
    [CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR] = 32,
    [CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR] = 65536,
    [CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR] = 233472,
    [CU_DEVICE_ATTRIBUTE_RESERVED_SHARED_MEMORY_PER_BLOCK] = 1024,
    [CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR] = 9,
    [CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING] = 1,
    [CU_DEVICE_ATTRIBUTE_CAN_MAP_HOST_MEMORY] = 1,
};

CUresult device_check(CUdevice device)
{
    bool exists = device >= 0 && device < MAX_DEVICES && (uint64_t)device < fake_settings.devices;
    return exists ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

DRIVER_CALL(cuDeviceGetCount, ANY_TIME, (int *count), count)
{
    *count = (int)fake_settings.devices;
    return CUDA_SUCCESS;
}

DRIVER_CALL(cuDeviceGet, ANY_TIME, (CUdevice * out, int ordinal), out, ordinal)
{
    *out = ordinal;
    return device_check(ordinal);
}

DRIVER_CALL(cuDeviceGetName, ANY_TIME, (char *name, int size, CUdevice device), name, size, device)
{
    const char *model = getenv("FAKE_CUDA_MODEL");
    snprintf(name, size, "NVIDIA Double %s", model ? model : "H100");
    return device_check(device);
}

DRIVER_CALL(cuDeviceGetUuid_v2, ANY_TIME, (CUuuid * uuid, CUdevice device), uuid, device)
{
    memset(uuid->bytes, 0xd0 + device, sizeof(uuid->bytes));
    return device_check(device);
}

DRIVER_CALL(cuDeviceGetPCIBusId, ANY_TIME, (char *id, int size, CUdevice device), id, size, device)
{
    snprintf(id, size, "0000:%02X:00.0", 0x10 + device);
    return device_check(device);
}

DRIVER_CALL(cuDeviceTotalMem_v2, ANY_TIME, (size_t * bytes, CUdevice device), bytes, device)
{
    *bytes = fake_settings.memory_mb << 20;
    return device_check(device);
}

DRIVER_CALL(cuDeviceGetAttribute, ANY_TIME,
            (int *value, CUdevice_attribute attribute, CUdevice device), value, attribute, device)
{
    REQUIRE(attribute < CU_DEVICE_ATTRIBUTE_MAX, CUDA_ERROR_INVALID_VALUE);
    bool asks_mps = attribute == CU_DEVICE_ATTRIBUTE_MPS_ENABLED;
    *value = asks_mps ? (int)fake_settings.mps : attributes[attribute];
    return device_check(device);
}
