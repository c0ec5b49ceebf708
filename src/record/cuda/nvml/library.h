/*
 * NVML, loaded at run time, and the GPUs that this process uses. nvml.h is an optional package, so
 * the little that is needed of it is declared here. Thread-safe.
 */
#ifndef GTRACE_RECORD_CUDA_NVML_LIBRARY_H
#define GTRACE_RECORD_CUDA_NVML_LIBRARY_H

#include <stdbool.h>
#include <stdint.h>

enum {
    NVML_SUCCESS = 0,
    NVML_ERROR_NOT_FOUND = 6,
    NVML_ERROR_INSUFFICIENT_SIZE = 7,
    NVML_ERROR_TIMEOUT = 10,
    NVML_ERROR_FUNCTION_NOT_FOUND = 13,

    NVML_TEMPERATURE_GPU = 0,
    NVML_MEMORY_ERROR_CORRECTED = 0,
    NVML_MEMORY_ERROR_UNCORRECTED = 1,
    NVML_VOLATILE_ECC = 0, /* counted since the driver was loaded */
    NVML_EVENT_XID = 0x8,

    NVML_GPM_VERSION = 1,
    NVML_GPM_SM = 2,
    NVML_GPM_TENSOR = 5,
    NVML_GPM_DRAM = 10,
    NVML_GPM_ROOM = 1024, /* NVML's array grows with each release: 210 in 12.9 */

    NVML_MAX_GPUS = 64,
};

struct nvml_event {
    void *gpu;
    unsigned long long type;
    unsigned long long xid;
    unsigned gpu_instance;
    unsigned compute_instance;
};

struct nvml_process {
    unsigned pid;
    unsigned long long bytes;
    unsigned gpu_instance;
    unsigned compute_instance;
};

struct nvml_process_use {
    unsigned pid;
    unsigned long long unix_us;
    unsigned sm_percent;
    unsigned other_percents[3];
};

struct nvml_gpm_metric {
    unsigned id;
    int result;
    double value;
    const char *names[3];
};

struct nvml_gpm_query {
    unsigned version;
    unsigned count;
    void *earlier;
    void *later;
    struct nvml_gpm_metric metrics[NVML_GPM_ROOM];
};

#define NVML_FUNCTIONS(X)                                                                          \
    X(Init_v2, void)                                                                               \
    X(SystemGetDriverVersion, char *version, unsigned size)                                        \
    X(DeviceGetHandleByUUID, const char *uuid, void **gpu)                                         \
    X(DeviceGetDeviceHandleFromMigDeviceHandle, void *slice, void **gpu)                           \
    X(DeviceGetIndex, void *gpu, unsigned *index)                                                  \
    X(DeviceGetTemperature, void *gpu, int sensor, unsigned *celsius)                              \
    X(DeviceGetTotalEccErrors, void *gpu, int type, int counter, unsigned long long *count)        \
    X(DeviceGetRemappedRows, void *gpu, unsigned *corrected, unsigned *uncorrected,                \
      unsigned *pending, unsigned *failed)                                                         \
    X(DeviceGetComputeRunningProcesses_v3, void *gpu, unsigned *count, struct nvml_process *list)  \
    X(DeviceGetProcessUtilization, void *gpu, struct nvml_process_use *list, unsigned *count,      \
      unsigned long long since_unix_us)                                                            \
    X(EventSetCreate, void **set)                                                                  \
    X(DeviceRegisterEvents, void *gpu, unsigned long long types, void *set)                        \
    X(EventSetWait_v2, void *set, struct nvml_event *event, unsigned timeout_ms)                   \
    X(GpmSampleAlloc, void **sample)                                                               \
    X(GpmSampleGet, void *gpu, void *sample)                                                       \
    X(GpmMetricsGet, struct nvml_gpm_query *query)

struct nvml_functions {
#define NVML_DECLARE(name, ...) int (*name)(__VA_ARGS__);
    NVML_FUNCTIONS(NVML_DECLARE)
};

extern struct nvml_functions nvml;

/* Calls nvmlNAME, which this driver may lack. Only after nvml_load() or nvml_gpu() succeeded. */
#define NVML_CALL(name, ...) (nvml.name ? nvml.name(__VA_ARGS__) : NVML_ERROR_FUNCTION_NOT_FOUND)

/* False if there is no working NVML. The first call is slow. */
bool nvml_load(void);

/* Finds a CUDA device by UUID and gives its GPU: for a MIG slice, the whole GPU. NULL if none. */
void *nvml_add_gpu(uint32_t ordinal, const char *uuid);

/* The GPU that was added for this CUDA ordinal, or NULL. */
void *nvml_gpu(uint32_t ordinal);
bool nvml_is_slice(uint32_t ordinal);

#endif
