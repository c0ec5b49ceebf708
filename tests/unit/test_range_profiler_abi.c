/* Holds gtrace's declarations of the range profiler against NVIDIA's, as this file compiles. */
#include "record/profile/counters/range_profiler_abi.h"

#include <cupti_version.h>

#if CUPTI_API_VERSION >= 24 && __has_include(<cupti_range_profiler.h>)
#include <cupti_profiler_host.h>
#include <cupti_range_profiler.h>
#include <cupti_target.h>

/* Their field has our field's place and size. */
#define SAME(ours, our_field, theirs, their_field)                                                 \
    _Static_assert(                                                                                \
        offsetof(struct ours, our_field) == offsetof(CUpti_##theirs##_Params, their_field) &&      \
            ABI_SIZE(struct ours, our_field) == ABI_SIZE(CUpti_##theirs##_Params, their_field),    \
        #theirs "." #their_field)

SAME(abi_object, header.reserved, Profiler_Initialize, pPriv);
SAME(abi_object, object, Profiler_Host_Deinitialize, pHostObject);
SAME(abi_object, object, RangeProfiler_Start, pRangeProfilerObject);
SAME(abi_object, object, RangeProfiler_Disable, pRangeProfilerObject);
SAME(abi_chip_name, name, Device_GetChipName, pChipName);
SAME(abi_availability, size, Profiler_GetCounterAvailability, counterAvailabilityImageSize);
SAME(abi_availability, image, Profiler_GetCounterAvailability, pCounterAvailabilityImage);
SAME(abi_host_initialize, chip, Profiler_Host_Initialize, pChipName);
SAME(abi_host_initialize, host, Profiler_Host_Initialize, pHostObject);
SAME(abi_add_metrics, count, Profiler_Host_ConfigAddMetrics, numMetrics);
SAME(abi_image, size, Profiler_Host_GetConfigImageSize, configImageSize);
SAME(abi_image, image, Profiler_Host_GetConfigImage, pConfigImage);
SAME(abi_image, image, RangeProfiler_CounterDataImage_Initialize, pCounterData);
SAME(abi_enable, profiler, RangeProfiler_Enable, pRangeProfilerObject);
SAME(abi_data_size, max_tree_nodes, RangeProfiler_GetCounterDataSize, maxNumRangeTreeNodes);
SAME(abi_data_size, size, RangeProfiler_GetCounterDataSize, counterDataSize);
SAME(abi_set_config, config, RangeProfiler_SetConfig, pConfig);
SAME(abi_set_config, data, RangeProfiler_SetConfig, pCounterDataImage);
SAME(abi_set_config, replay_mode, RangeProfiler_SetConfig, replayMode);
SAME(abi_set_config, min_nesting_level, RangeProfiler_SetConfig, minNestingLevel);
SAME(abi_set_config, target_nesting_level, RangeProfiler_SetConfig, targetNestingLevel);
SAME(abi_stop, all_passes_done, RangeProfiler_Stop, isAllPassSubmitted);
SAME(abi_decode, ranges_dropped, RangeProfiler_DecodeData, numOfRangeDropped);
SAME(abi_data_info, ranges, RangeProfiler_GetCounterDataInfo, numTotalRanges);
SAME(abi_evaluate, range, Profiler_Host_EvaluateToGpuValues, rangeIndex);
SAME(abi_evaluate, values, Profiler_Host_EvaluateToGpuValues, pMetricValues);
_Static_assert((int)ABI_RANGE_PER_KERNEL == (int)CUPTI_AutoRange, "range mode");
_Static_assert((int)ABI_REPLAY_KERNEL == (int)CUPTI_KernelReplay, "replay mode");

#define STATUS 0
#else
#define STATUS 77 /* skipped: these headers are older than CUDA 12.6 */
#endif

int main(void)
{
    return STATUS;
}
