#include "record/cuda/nvml/health.h"

#include "record/cuda/nvml/library.h"
#include "record/cuda/nvml/tenants.h"
#include "record/cuda/nvml/xids.h"
#include "record/host/locks.h"

static char driver_version[80];
static struct mutex lock = MUTEX_INIT(RANK_LEAF);
static struct trace_health baselines[MAX_DEVICES];

static void read_driver_version(void)
{
    if (NVML_CALL(SystemGetDriverVersion, driver_version, sizeof(driver_version)) != NVML_SUCCESS)
        driver_version[0] = '\0';
}

static bool count_ecc_errors(void *gpu, int type, uint64_t *count)
{
    unsigned long long total;
    if (NVML_CALL(DeviceGetTotalEccErrors, gpu, type, NVML_VOLATILE_ECC, &total) != NVML_SUCCESS)
        return false;
    *count = total;
    return true;
}

static void read_remapped_rows(void *gpu, struct trace_health *health)
{
    unsigned corrected, uncorrected, pending, failed;
    if (NVML_CALL(DeviceGetRemappedRows, gpu, &corrected, &uncorrected, &pending, &failed) !=
        NVML_SUCCESS)
        return;
    health->has_rows = true;
    health->remapped_rows = (uint64_t)corrected + uncorrected;
    health->remap_pending = pending;
    health->remap_failed = failed;
}

static struct trace_health read_memory_health(void *gpu)
{
    struct trace_health health = {0};
    health.has_ecc =
        count_ecc_errors(gpu, NVML_MEMORY_ERROR_CORRECTED, &health.corrected_errors) &&
        count_ecc_errors(gpu, NVML_MEMORY_ERROR_UNCORRECTED, &health.uncorrected_errors);
    read_remapped_rows(gpu, &health);
    return health;
}

static void keep_baseline(uint32_t ordinal, void *gpu)
{
    struct trace_health baseline = read_memory_health(gpu);
    HOLD(&lock);
    baselines[ordinal] = baseline;
}

/* A reading that was refused at first must not look as if it rose from zero. */
static void add_baseline(struct trace_health *health)
{
    HOLD(&lock);
    const struct trace_health *baseline = &baselines[health->device];
    health->has_baseline =
        baseline->has_ecc == health->has_ecc && baseline->has_rows == health->has_rows;
    health->earlier_uncorrected_errors = baseline->uncorrected_errors;
    health->earlier_remap_pending = baseline->remap_pending;
    health->earlier_remap_failed = baseline->remap_failed;
}

void health_watch(struct trace_device *device)
{
    if (!nvml_load())
        return;
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_driver_version);
    if (driver_version[0])
        device->driver_version = driver_version;

    void *gpu = nvml_add_gpu(device->ordinal, device->uuid);
    if (!gpu)
        return;
    keep_baseline(device->ordinal, gpu);
    xids_listen(gpu);
    tenants_watch();
    unsigned index;
    if (NVML_CALL(DeviceGetIndex, gpu, &index) == NVML_SUCCESS)
        device->physical_number = index + 1;
}

bool health_read(uint32_t ordinal, struct trace_health *health, struct arena *arena)
{
    void *gpu = nvml_gpu(ordinal);
    if (!gpu)
        return false;
    *health = read_memory_health(gpu);
    health->device = ordinal;
    add_baseline(health);
    unsigned celsius;
    if (NVML_CALL(DeviceGetTemperature, gpu, NVML_TEMPERATURE_GPU, &celsius) == NVML_SUCCESS)
        health->celsius = celsius;
    xids_read_recent(gpu, &health->xids, arena);
    return health->has_ecc || health->has_rows || health->celsius || health->xids.count;
}
