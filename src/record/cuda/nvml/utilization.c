#include "record/cuda/nvml/utilization.h"

#include "record/cuda/nvml/library.h"
#include "support/compiler.h"

#include <stddef.h>

static const unsigned metric_ids[] = {NVML_GPM_SM, NVML_GPM_TENSOR, NVML_GPM_DRAM};

/* NVML works out use from a pair of samples. */
static struct sampler {
    void *earlier;
    void *later;
    bool has_earlier;
    bool unsupported;
} samplers[NVML_MAX_GPUS];

static bool take_sample(struct sampler *sampler, void *gpu)
{
    if (!sampler->later && NVML_CALL(GpmSampleAlloc, &sampler->later) != NVML_SUCCESS)
        return false;
    return NVML_CALL(GpmSampleGet, gpu, sampler->later) == NVML_SUCCESS;
}

static bool compare_samples(const struct sampler *sampler, struct utilization *use)
{
    static struct nvml_gpm_query query;
    query.version = NVML_GPM_VERSION;
    query.count = COUNT_OF(metric_ids);
    query.earlier = sampler->earlier;
    query.later = sampler->later;
    for (size_t i = 0; i < COUNT_OF(metric_ids); i++)
        query.metrics[i] = (struct nvml_gpm_metric){.id = metric_ids[i]};
    if (NVML_CALL(GpmMetricsGet, &query) != NVML_SUCCESS)
        return false;

    uint32_t *shares[] = {&use->sm, &use->tensor, &use->dram};
    for (size_t i = 0; i < COUNT_OF(metric_ids); i++) {
        double percent = query.metrics[i].value;
        if (query.metrics[i].result != NVML_SUCCESS || !(percent >= 0))
            return false;
        *shares[i] = percent < 100 ? (uint32_t)(percent * 100) : 10000;
    }
    return true;
}

void utilization_sample(void (*take)(const struct utilization *use))
{
    for (uint32_t ordinal = 0; ordinal < NVML_MAX_GPUS; ordinal++) {
        struct sampler *sampler = &samplers[ordinal];
        void *gpu = nvml_gpu(ordinal);
        if (!gpu || sampler->unsupported)
            continue;
        if (!take_sample(sampler, gpu)) {
            sampler->unsupported = true;
            continue;
        }
        struct utilization use = {.ordinal = ordinal};
        if (sampler->has_earlier && compare_samples(sampler, &use))
            take(&use);
        *sampler = (struct sampler){
            .earlier = sampler->later, .later = sampler->earlier, .has_earlier = true};
    }
}

void utilization_pause(void)
{
    for (size_t i = 0; i < NVML_MAX_GPUS; i++)
        samplers[i].has_earlier = false;
}
