/*
 * Whether other processes use this one's GPUs. Work then waits for its turn on the GPU, and looks
 * longer than it is. Thread-safe.
 */
#ifndef GTRACE_RECORD_CUDA_NVML_TENANTS_H
#define GTRACE_RECORD_CUDA_NVML_TENANTS_H

#include <stdint.h>

/* Starts the thread that asks NVML, unless it runs. Call once a GPU has been added. */
void tenants_watch(void);

/* The time found shared since the last call. NVML is asked only while the count of launches rises.
 */
uint64_t tenants_take_shared_time(uint64_t launches);

#endif
