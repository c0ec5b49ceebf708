/*
 * The double of CUPTI's range profiler. A kernel with "copy" in its name has the counters that a
 * copy had on an H200, and any other those of a plain matrix product.
 */
#include "internal.h"
#include "record/profile/counters/range_profiler_abi.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    IMAGE_BYTES = 64
};

struct profiler {
    CUcontext context;
    bool sized;
    bool started;
    struct replayed *data;
    struct replayed kernels;
};

static const struct {
    const char *name;
    double of_copy;
    double of_other;
} percentages[] = {
    {"sm__throughput.avg.pct_of_peak_sustained_elapsed", 12.8, 65.6},
    {"gpu__dram_throughput.avg.pct_of_peak_sustained_elapsed", 87.6, 0.4},
    {"sm__warps_active.avg.pct_of_peak_sustained_active", 77.4, 98.3},
};

/* The body follows, and sees the parameters as `p`. */
#define PROFILER_CALL(name, type, last)                                                            \
    static CUptiResult do_##name(struct type *p);                                                  \
    FAKE_EXPORT CUptiResult name(struct type *p);                                                  \
    CUptiResult name(struct type *p)                                                               \
    {                                                                                              \
        MAY_REFUSE();                                                                              \
        if (p->header.size != ABI_SIZE(struct type, last) || p->header.reserved)                   \
            return CUPTI_ERROR_INVALID_PARAMETER;                                                  \
        return do_##name(p);                                                                       \
    }                                                                                              \
    static CUptiResult do_##name(struct type *p)

/* For what crashes the real one, or leaves it measuring for ever. */
static void require(bool condition, const char *otherwise)
{
    if (condition)
        return;
    fprintf(stderr, "fake driver: %s\n", otherwise);
    abort();
}

PROFILER_CALL(cuptiProfilerInitialize, abi_object, header)
{
    return CUPTI_SUCCESS;
}

PROFILER_CALL(cuptiDeviceGetChipName, abi_chip_name, name)
{
    p->name = "GH100";
    return CUPTI_SUCCESS;
}

PROFILER_CALL(cuptiProfilerGetCounterAvailability, abi_availability, image)
{
    if (p->image)
        memset(p->image, 1, IMAGE_BYTES);
    p->size = IMAGE_BYTES;
    return CUPTI_SUCCESS;
}

PROFILER_CALL(cuptiProfilerHostInitialize, abi_host_initialize, host)
{
    if (!p->chip || !p->availability || !p->availability[IMAGE_BYTES - 1])
        return CUPTI_ERROR_NOT_SUPPORTED;
    p->host = malloc(1);
    return CUPTI_SUCCESS;
}

PROFILER_CALL(cuptiProfilerHostDeinitialize, abi_object, object)
{
    free(p->object);
    return CUPTI_SUCCESS;
}

PROFILER_CALL(cuptiProfilerHostConfigAddMetrics, abi_add_metrics, count)
{
    return p->host ? CUPTI_SUCCESS : CUPTI_ERROR_INVALID_PARAMETER;
}

PROFILER_CALL(cuptiProfilerHostGetConfigImageSize, abi_image, size)
{
    p->size = IMAGE_BYTES;
    return CUPTI_SUCCESS;
}

PROFILER_CALL(cuptiProfilerHostGetConfigImage, abi_image, image)
{
    memset(p->image, 1, IMAGE_BYTES);
    return CUPTI_SUCCESS;
}

PROFILER_CALL(cuptiRangeProfilerEnable, abi_enable, profiler)
{
    struct profiler *profiler = p->profiler = calloc(1, sizeof(*profiler));
    profiler->context = p->context;
    return CUPTI_SUCCESS;
}

PROFILER_CALL(cuptiRangeProfilerDisable, abi_object, object)
{
    struct profiler *profiler = p->object;
    require(fake_context_id(profiler->context), "a profiler outlived its context");
    if (profiler->started)
        replay_end(profiler->context);
    free(profiler);
    return CUPTI_SUCCESS;
}

PROFILER_CALL(cuptiRangeProfilerGetCounterDataSize, abi_data_size, size)
{
    struct profiler *profiler = p->profiler;
    profiler->sized = true;
    p->size = sizeof(struct replayed);
    return CUPTI_SUCCESS;
}

PROFILER_CALL(cuptiRangeProfilerCounterDataImageInitialize, abi_image, image)
{
    const struct profiler *profiler = p->object;
    require(profiler->sized, "a counter image was made for another profiler");
    memset(p->image, 0, sizeof(struct replayed));
    return CUPTI_SUCCESS;
}

PROFILER_CALL(cuptiRangeProfilerSetConfig, abi_set_config, target_nesting_level)
{
    struct profiler *profiler = p->profiler;
    if (p->config_size != IMAGE_BYTES || !p->config[0])
        return CUPTI_ERROR_INVALID_PARAMETER;
    profiler->data = (struct replayed *)p->data;
    return CUPTI_SUCCESS;
}

/* The real one waits for earlier work in the launch, and for the kernel before that returns. */
PROFILER_CALL(cuptiRangeProfilerStart, abi_object, object)
{
    struct profiler *profiler = p->object;
    require(!profiler->started, "a profiler was started twice");
    cuCtxSynchronize();
    profiler->started = true;
    replay_begin(profiler->context);
    return CUPTI_SUCCESS;
}

PROFILER_CALL(cuptiRangeProfilerStop, abi_stop, all_passes_done)
{
    struct profiler *profiler = p->profiler;
    cuCtxSynchronize();
    profiler->started = false;
    profiler->kernels = replay_end(profiler->context);
    p->all_passes_done = true;
    return CUPTI_SUCCESS;
}

PROFILER_CALL(cuptiRangeProfilerDecodeData, abi_decode, ranges_dropped)
{
    struct profiler *profiler = p->profiler;
    if (fake_is_frozen(profiler->context))
        return CUPTI_ERROR_UNKNOWN;
    *profiler->data = profiler->kernels;
    return CUPTI_SUCCESS;
}

PROFILER_CALL(cuptiRangeProfilerGetCounterDataInfo, abi_data_info, ranges)
{
    p->ranges = ((const struct replayed *)p->data)->count;
    return CUPTI_SUCCESS;
}

static double value_of(const char *metric, const struct replayed *kernel)
{
    if (strcmp(metric, "gpu__time_duration.sum") == 0)
        return (double)kernel->duration_ns;
    if (getenv("FAKE_CUPTI_NO_DRAM") && strstr(metric, "dram"))
        return NAN;
    for (size_t i = 0; i < sizeof(percentages) / sizeof(percentages[0]); i++)
        if (strcmp(metric, percentages[i].name) == 0)
            return kernel->is_copy ? percentages[i].of_copy : percentages[i].of_other;
    return NAN;
}

PROFILER_CALL(cuptiProfilerHostEvaluateToGpuValues, abi_evaluate, values)
{
    for (size_t i = 0; i < p->count; i++)
        p->values[i] = value_of(p->names[i], (const struct replayed *)p->data);
    return CUPTI_SUCCESS;
}
