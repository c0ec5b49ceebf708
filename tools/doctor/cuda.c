/* Tries what libgtrace.so would, in the same order. Built without CUDA's headers. */
#include "doctor/driver.h"
#include "doctor/facts.h"

#include "record/cuda/cupti_search.h"
#include "record/cuda/nvml/library.h"
#include "record/profile/counters/range_profiler.h"

#include <stdio.h>
#include <string.h>

enum {
    ATTRIBUTE_COMPUTE_MAJOR = 75,
    ATTRIBUTE_COMPUTE_MINOR = 76,
    ACTIVITY_CONCURRENT_KERNEL = 10,
    CUPTI_NOT_IMPLEMENTED = 11,
};

static void *cuda;
static void *cupti;
static const char *named_cupti;

#define CUPTI_ALLOWS(refusal, name, ...)                                                           \
    cupti_allowed(refusal, #name, CALL(cupti, CUPTI_NOT_IMPLEMENTED, name, __VA_ARGS__))

static void describe_gpu(struct gpu_facts *gpu, int ordinal)
{
    CUDA(cuDeviceGetName, (char *, int, int), gpu->name, sizeof(gpu->name) - 1, ordinal);
    CUDA(cuDeviceTotalMem_v2, (size_t *, int), &gpu->bytes, ordinal);
    CUDA(cuDeviceGetAttribute, (int *, int, int), &gpu->compute_major, ATTRIBUTE_COMPUTE_MAJOR,
         ordinal);
    CUDA(cuDeviceGetAttribute, (int *, int, int), &gpu->compute_minor, ATTRIBUTE_COMPUTE_MINOR,
         ordinal);
}

static void probe_driver(struct cuda_facts *facts)
{
    cuda = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_LOCAL);
    facts->has_driver = cuda;
    if (!cuda)
        return;
    kmd_listen(cuda);
    CUDA(cuDriverGetVersion, (int *), &facts->cuda_version);
    facts->init_result = CUDA(cuInit, (unsigned), 0);
    if (facts->init_result) {
        const char *name = NULL;
        CUDA(cuGetErrorName, (int, const char **), facts->init_result, &name);
        snprintf(facts->init_result_name, sizeof(facts->init_result_name), "%s",
                 name ? name : "an unknown error");
        return;
    }
    int count = 0;
    CUDA(cuDeviceGetCount, (int *), &count);
    for (int ordinal = 0; ordinal < count && ordinal < DOCTOR_MAX_GPUS; ordinal++)
        describe_gpu(&facts->gpus[facts->gpu_count++], ordinal);
}

static void ignore_callback(void)
{
}

static void probe_cupti(struct cuda_facts *facts)
{
    cupti = cupti_search(named_cupti, facts->cuda_version);
    if (!cupti)
        return;
    snprintf(facts->cupti_path, sizeof(facts->cupti_path), "%s", library_path(cupti));
    void *subscriber;
    facts->can_trace = facts->gpu_count && CUPTI_ALLOWS(&facts->refusal, cuptiSubscribe,
                                                        (void **, void (*)(void), void *),
                                                        &subscriber, ignore_callback, NULL);
}

static void lend_no_buffer(uint8_t **records, size_t *size, size_t *max_records)
{
    *records = NULL;
    *size = *max_records = 0;
}

static void probe_timing(struct cuda_facts *facts)
{
    facts->can_time =
        facts->can_trace &&
        CUPTI_ALLOWS(&facts->refusal, cuptiActivityRegisterCallbacks,
                     (__typeof__(lend_no_buffer) *, void (*)(void)), lend_no_buffer,
                     ignore_callback) &&
        CUPTI_ALLOWS(&facts->refusal, cuptiActivityEnable, (int), ACTIVITY_CONCURRENT_KERNEL);
    if (facts->can_time)
        CALL(cupti, 0, cuptiActivityDisable, (int), ACTIVITY_CONCURRENT_KERNEL);
}

static void *find_in_cupti(const char *name)
{
    return dlsym(cupti, name);
}

static bool use_first_gpu(void **context)
{
    return !CUDA(cuDevicePrimaryCtxRetain, (void **, int), context, 0) &&
           !CUDA(cuCtxSetCurrent, (void *), *context);
}

static void probe_counters(struct cuda_facts *facts)
{
    void *context;
    facts->counters_tried = facts->can_time && use_first_gpu(&context);
    if (!facts->counters_tried)
        return;
    struct range_profiler profiler = {.find_symbol = find_in_cupti};
    facts->can_count =
        range_profiler_open(&profiler, context, 0) && range_profiler_begin(&profiler);
    facts->refusal = profiler.refusal;
    double values[METRIC_COUNT];
    bool measured;
    if (facts->can_count)
        range_profiler_end(&profiler, values, &measured);
    range_profiler_close(&profiler);
}

static void probe_nvml(struct cuda_facts *facts)
{
    facts->has_nvml = nvml_load();
    if (facts->has_nvml && NVML_CALL(SystemGetDriverVersion, facts->driver_version,
                                     sizeof(facts->driver_version)) != NVML_SUCCESS)
        facts->driver_version[0] = '\0';
}

static void probe_memory(struct cuda_facts *facts)
{
    static const char written[] = "gtrace doctor reads this back";
    char found[sizeof(written)];
    void *context;
    uint64_t buffer;
    facts->has_buffer = facts->gpu_count && use_first_gpu(&context) &&
                        !CUDA(cuMemAlloc_v2, (uint64_t *, size_t), &buffer, sizeof(written)) &&
                        !CUDA(cuMemcpyHtoD_v2, (uint64_t, const void *, size_t), buffer, written,
                              sizeof(written)) &&
                        !CUDA(cuStreamSynchronize, (void *), NULL);
    if (!facts->has_buffer)
        return;
    facts->reach = kmd_try();
    facts->read_back =
        kmd_read(buffer, found, sizeof(found)) && memcmp(found, written, sizeof(found)) == 0;
}

static void take_steps(void *shared)
{
    static void (*const steps[STEP_DONE])(struct cuda_facts *) = {
        [STEP_DRIVER] = probe_driver,     [STEP_CUPTI] = probe_cupti, [STEP_TIMING] = probe_timing,
        [STEP_COUNTERS] = probe_counters, [STEP_NVML] = probe_nvml,   [STEP_MEMORY] = probe_memory,
    };
    for (struct cuda_facts *facts = shared; facts->step < STEP_DONE; facts->step++)
        steps[facts->step](facts);
}

void probe_cuda(struct cuda_facts *facts, const char *cupti_path, uint64_t limit_ns)
{
    *facts = (struct cuda_facts){0};
    named_cupti = cupti_path;
    run_isolated(take_steps, facts, sizeof(*facts), limit_ns, facts->ending);
    if (facts->step != STEP_DONE && !facts->ending[0])
        snprintf(facts->ending, sizeof(facts->ending), "ended its process");
}
