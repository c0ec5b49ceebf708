#include "record/cuda/nvml/tenants.h"

#include "record/cuda/nvml/library.h"
#include "record/host/own_thread.h"
#include "support/clock.h"

#include <sys/param.h>
#include <unistd.h>

#define SHORTEST_WAIT_NS (250 * NS_PER_MS)
#define LONGEST_WAIT_NS (10 * NS_PER_SECOND)
/* The driver samples a few times a second. */
#define USE_REACH_US 2000000

enum {
    MAX_PROCESSES = 128,
    BACK_OFF = 8,
};

static _Atomic uint64_t launch_count, shared_ns;

/* In a container NVML has other numbers for processes, and then this one passes for another. */
static bool others_may_be_active(void *gpu)
{
    struct nvml_process_use uses[MAX_PROCESSES];
    unsigned count = MAX_PROCESSES;
    int result = NVML_CALL(DeviceGetProcessUtilization, gpu, uses, &count,
                           clock_read(CLOCK_REALTIME) / NS_PER_US - USE_REACH_US);
    if (result != NVML_SUCCESS)
        return result != NVML_ERROR_NOT_FOUND;
    for (unsigned i = 0; i < count && i < MAX_PROCESSES; i++) {
        if (uses[i].sm_percent && uses[i].pid != (unsigned)getpid())
            return true;
    }
    return false;
}

static bool is_shared(void *gpu)
{
    struct nvml_process processes[MAX_PROCESSES];
    unsigned count = MAX_PROCESSES;
    int result = NVML_CALL(DeviceGetComputeRunningProcesses_v3, gpu, &count, processes);
    return (result == NVML_SUCCESS || result == NVML_ERROR_INSUFFICIENT_SIZE) && count > 1 &&
           others_may_be_active(gpu);
}

/* A slice has its own part of the GPU, and takes no turns. */
static bool any_is_shared(void)
{
    for (uint32_t ordinal = 0; ordinal < NVML_MAX_GPUS; ordinal++) {
        if (nvml_gpu(ordinal) && !nvml_is_slice(ordinal) && is_shared(nvml_gpu(ordinal)))
            return true;
    }
    return false;
}

static void watch(void)
{
    uint64_t looked_ns = clock_now(), launches = 0;
    while (tracing_is_active) {
        uint64_t wait_ns = MIN(MAX(looked_ns / BACK_OFF, SHORTEST_WAIT_NS), LONGEST_WAIT_NS);
        clock_sleep_until(looked_ns + wait_ns);
        if ((launches != launch_count || wait_ns == SHORTEST_WAIT_NS) && any_is_shared())
            shared_ns += wait_ns;
        launches = launch_count;
        looked_ns = clock_now();
    }
}

void tenants_watch(void)
{
    static atomic_bool started;
    if (!atomic_exchange(&started, true))
        own_thread_start_detached("gtrace-tenants", watch);
}

uint64_t tenants_take_shared_time(uint64_t launches)
{
    launch_count = launches;
    return atomic_exchange(&shared_ns, 0);
}
