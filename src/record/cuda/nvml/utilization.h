/* Device-wide use of the watched GPUs, from NVML on Hopper or later. One thread at a time. */
#ifndef GTRACE_RECORD_CUDA_NVML_UTILIZATION_H
#define GTRACE_RECORD_CUDA_NVML_UTILIZATION_H

#include <stdint.h>

/* In 0.01%, by all processes. */
struct utilization {
    uint32_t ordinal;
    uint32_t sm;
    uint32_t tensor;
    uint32_t dram;
};

/* Reports each GPU's use since the last call, which NVML wants to be over 100 ms ago. */
void utilization_sample(void (*take)(const struct utilization *use));

/* The time until the next sample is not to be reported. */
void utilization_pause(void);

#endif
