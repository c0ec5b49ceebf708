#include "record/profile/counters/range_profiler.h"

#include "record/profile/counters/range_profiler_abi.h"
#include "support/compiler.h"

#include <stdlib.h>

enum {
    MAX_RANGES = 4 /* more than one, so that a stray kernel is noticed */
};

/* Nsight Compute's "Duration", "Compute (SM) Throughput", "DRAM Throughput" and occupancy. */
static const char *const metric_names[METRIC_COUNT] = {
    [METRIC_DURATION_NS] = "gpu__time_duration.sum",
    [METRIC_SM_PERCENT] = "sm__throughput.avg.pct_of_peak_sustained_elapsed",
    [METRIC_DRAM_PERCENT] = "gpu__dram_throughput.avg.pct_of_peak_sustained_elapsed",
    [METRIC_OCCUPANCY_PERCENT] = "sm__warps_active.avg.pct_of_peak_sustained_active",
};

static bool call(struct range_profiler *profiler, const char *name, struct abi_header *parameters,
                 size_t size)
{
    int (*function)(void *) = (int (*)(void *))profiler->find_symbol(name);
    if (!function)
        return refuse_missing_function(&profiler->refusal, name);
    parameters->size = size;
    return cupti_allowed(&profiler->refusal, name, function(parameters));
}

/* `last` is the last field that the function takes. */
#define CALL(profiler, function, parameters, last)                                                 \
    call(profiler, #function, &(parameters).header, ABI_SIZE(__typeof__(parameters), last))

static bool allocate(struct range_profiler *profiler, uint8_t **image, size_t size)
{
    *image = calloc(1, size ? size : 1);
    return *image || refuse_out_of_memory(&profiler->refusal);
}

/* The host object knows which counters make up a metric on this chip. */
static bool open_host(struct range_profiler *profiler, void *context, uint32_t device)
{
    struct abi_object none = {0};
    struct abi_chip_name chip = {.device = device};
    struct abi_availability availability = {.context = context};
    if (!CALL(profiler, cuptiProfilerInitialize, none, header) ||
        !CALL(profiler, cuptiDeviceGetChipName, chip, name) ||
        !CALL(profiler, cuptiProfilerGetCounterAvailability, availability, image) ||
        !allocate(profiler, &profiler->availability, availability.size))
        return false;

    availability.image = profiler->availability;
    struct abi_host_initialize host = {.chip = chip.name, .availability = availability.image};
    if (!CALL(profiler, cuptiProfilerGetCounterAvailability, availability, image) ||
        !CALL(profiler, cuptiProfilerHostInitialize, host, host))
        return false;
    profiler->host = host.host;
    return true;
}

static bool make_config(struct range_profiler *profiler)
{
    struct abi_add_metrics metrics = {
        .host = profiler->host, .names = metric_names, .count = METRIC_COUNT};
    struct abi_image config = {.object = profiler->host};
    if (!CALL(profiler, cuptiProfilerHostConfigAddMetrics, metrics, count) ||
        !CALL(profiler, cuptiProfilerHostGetConfigImageSize, config, size) ||
        !allocate(profiler, &profiler->config, config.size))
        return false;
    config.image = profiler->config;
    profiler->config_size = config.size;
    return CALL(profiler, cuptiProfilerHostGetConfigImage, config, image);
}

static bool enable(struct range_profiler *profiler, void *context)
{
    struct abi_enable enabled = {.context = context};
    if (!CALL(profiler, cuptiRangeProfilerEnable, enabled, profiler))
        return false;
    profiler->object = enabled.profiler;

    struct abi_data_size data = {.profiler = profiler->object,
                                 .names = metric_names,
                                 .count = METRIC_COUNT,
                                 .max_ranges = MAX_RANGES,
                                 .max_tree_nodes = MAX_RANGES};
    if (!CALL(profiler, cuptiRangeProfilerGetCounterDataSize, data, size))
        return false;
    profiler->data_size = data.size;
    return allocate(profiler, &profiler->data, data.size);
}

bool range_profiler_open(struct range_profiler *profiler, void *context, uint32_t device)
{
    /* An older libcupti has some of the functions, and they would start its older profiler. */
    if (!profiler->find_symbol("cuptiRangeProfilerEnable"))
        return refuse_missing_function(&profiler->refusal, "range profiler");
    return open_host(profiler, context, device) && make_config(profiler) &&
           enable(profiler, context);
}

void range_profiler_close(struct range_profiler *profiler)
{
    struct range_profiler closed = {.find_symbol = profiler->find_symbol,
                                    .refusal = profiler->refusal};
    struct abi_object object = {.object = profiler->object};
    if (object.object)
        CALL(profiler, cuptiRangeProfilerDisable, object, object);
    struct abi_object host = {.object = profiler->host};
    if (host.object)
        CALL(profiler, cuptiProfilerHostDeinitialize, host, object);
    free(profiler->availability);
    free(profiler->config);
    free(profiler->data);
    *profiler = closed;
}

bool range_profiler_begin(struct range_profiler *profiler)
{
    struct abi_image data = {
        .object = profiler->object, .size = profiler->data_size, .image = profiler->data};
    struct abi_set_config config = {.profiler = profiler->object,
                                    .config_size = profiler->config_size,
                                    .config = profiler->config,
                                    .data_size = profiler->data_size,
                                    .data = profiler->data,
                                    .range_mode = ABI_RANGE_PER_KERNEL,
                                    .replay_mode = ABI_REPLAY_KERNEL,
                                    .max_ranges = MAX_RANGES,
                                    .nesting_levels = 1,
                                    .min_nesting_level = 1,
                                    .target_nesting_level = 1};
    struct abi_object start = {.object = profiler->object};
    return CALL(profiler, cuptiRangeProfilerCounterDataImageInitialize, data, image) &&
           CALL(profiler, cuptiRangeProfilerSetConfig, config, target_nesting_level) &&
           CALL(profiler, cuptiRangeProfilerStart, start, object);
}

bool range_profiler_end(struct range_profiler *profiler, double values[METRIC_COUNT],
                        bool *measured)
{
    *measured = false;
    struct abi_stop stop = {.profiler = profiler->object};
    struct abi_decode decode = {.profiler = profiler->object};
    struct abi_data_info info = {.data = profiler->data, .size = profiler->data_size};
    if (!CALL(profiler, cuptiRangeProfilerStop, stop, all_passes_done) ||
        !CALL(profiler, cuptiRangeProfilerDecodeData, decode, ranges_dropped) ||
        !CALL(profiler, cuptiRangeProfilerGetCounterDataInfo, info, ranges))
        return false;
    if (!stop.all_passes_done || info.ranges != 1)
        return true;

    struct abi_evaluate evaluate = {.host = profiler->host,
                                    .data = profiler->data,
                                    .size = profiler->data_size,
                                    .names = metric_names,
                                    .count = METRIC_COUNT,
                                    .values = values};
    if (!CALL(profiler, cuptiProfilerHostEvaluateToGpuValues, evaluate, values))
        return false;

    /* A counter that the driver withholds, as it does DRAM's under MIG, evaluates to NaN. */
    for (size_t i = 0; i < METRIC_COUNT; i++)
        if (!(values[i] >= 0 && values[i] < 1e18))
            return refuse(&profiler->refusal, "the driver withholds some of this GPU's counters",
                          "Use a whole GPU that is not shared through MIG or a hypervisor.");
    *measured = true;
    return true;
}
