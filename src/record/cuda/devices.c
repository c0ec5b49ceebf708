#include "record/cuda/devices.h"

#include "record/cuda/driver.h"
#include "record/cuda/nvml/health.h"
#include "record/host/own_thread.h"
#include "support/buffer.h"
#include "support/clock.h"

#include "record/host/locks.h"

#include <stdatomic.h>

static struct mutex lock = MUTEX_INIT(RANK_DEVICES);
static struct arena strings;
static struct trace_device devices[MAX_DEVICES];
static uint64_t known, unwatched; /* a bit a device */
static atomic_uint_fast64_t revision;
static atomic_int nvml_threads;
static atomic_bool shared;

static int attribute(CUdevice device, CUdevice_attribute which)
{
    int value = 0;
    return DRIVER(cuDeviceGetAttribute, &value, which, device) == CUDA_SUCCESS ? value : 0;
}

static const char *ask_uuid(CUdevice device)
{
    CUuuid uuid;
    if (DRIVER(cuDeviceGetUuid_v2, &uuid, device) != CUDA_SUCCESS)
        return NULL;
    struct buffer text CLEANUP(buffer_deinit) = {0};
    buffer_printf(&text, "GPU");
    for (size_t i = 0; i < sizeof(uuid.bytes); i++) {
        bool starts_group = i == 0 || (i >= 4 && i <= 10 && i % 2 == 0);
        buffer_printf(&text, "%s%02x", starts_group ? "-" : "", (uint8_t)uuid.bytes[i]);
    }
    return arena_strdup(&strings, buffer_text(&text));
}

/* The program may already have set the peers and the limits. */
static struct trace_device ask_driver(CUdevice device, struct trace_device facts)
{
    facts.ordinal = (uint32_t)device;
    facts.uuid = ask_uuid(device);
    facts.reads_pageable_memory = attribute(device, CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS);
    facts.architecture =
        (uint32_t)(10 * attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
                   attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR));
    char text[256];
    if (DRIVER(cuDeviceGetName, text, sizeof(text), device) == CUDA_SUCCESS)
        facts.name = arena_strdup(&strings, text);
    if (DRIVER(cuDeviceGetPCIBusId, text, sizeof(text), device) == CUDA_SUCCESS)
        facts.pci_address = arena_strdup(&strings, text);
    size_t bytes;
    if (DRIVER(cuDeviceTotalMem_v2, &bytes, device) == CUDA_SUCCESS)
        facts.total_bytes = bytes;
    return facts;
}

static struct trace_device take_unwatched(void)
{
    HOLD(&lock);
    int ordinal = __builtin_ctzll(unwatched);
    unwatched &= unwatched - 1;
    return devices[ordinal];
}

static void watch_one_device(void)
{
    struct trace_device device = take_unwatched();
    health_watch(&device);
    HOLD(&lock);
    devices[device.ordinal].physical_number = device.physical_number;
    devices[device.ordinal].driver_version = device.driver_version;
    revision++;
    nvml_threads--;
}

void devices_add(uint32_t ordinal)
{
    HOLD(&lock);
    if (ordinal >= MAX_DEVICES || known >> ordinal & 1)
        return;
    devices[ordinal] = ask_driver((CUdevice)ordinal, devices[ordinal]);
    known |= 1ULL << ordinal;
    revision++;
    if (attribute((CUdevice)ordinal, CU_DEVICE_ATTRIBUTE_MPS_ENABLED))
        shared = true;

    if (own_thread_start_detached("gtrace-nvml", watch_one_device)) {
        unwatched |= 1ULL << ordinal;
        nvml_threads++;
    }
}

void devices_allow_peer(uint32_t ordinal, uint32_t peer)
{
    HOLD(&lock);
    if (ordinal < MAX_DEVICES && peer < MAX_DEVICES && !(devices[ordinal].peers >> peer & 1)) {
        devices[ordinal].peers |= 1ULL << peer;
        revision++;
    }
}

void devices_set_limit(uint32_t ordinal, CUlimit limit, uint64_t bytes)
{
    HOLD(&lock);
    if (ordinal < MAX_DEVICES && limit == CU_LIMIT_STACK_SIZE)
        devices[ordinal].stack_limit = bytes;
    else if (ordinal < MAX_DEVICES && limit == CU_LIMIT_MALLOC_HEAP_SIZE)
        devices[ordinal].heap_limit = bytes;
}

bool devices_are_shared(void)
{
    return shared;
}

static bool nvml_is_idle(void)
{
    return nvml_threads == 0;
}

void devices_settle(uint64_t deadline_ns)
{
    clock_wait_for(nvml_is_idle, deadline_ns);
}

uint64_t devices_revision(void)
{
    return revision;
}

size_t devices_copy(struct trace_device copies[MAX_DEVICES])
{
    HOLD(&lock);
    size_t count = 0;
    for (size_t i = 0; i < MAX_DEVICES; i++) {
        if (known >> i & 1)
            copies[count++] = devices[i];
    }
    return count;
}
