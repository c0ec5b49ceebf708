/* The GPUs that the application has used. Thread-safe. */
#ifndef GTRACE_RECORD_CUDA_DEVICES_H
#define GTRACE_RECORD_CUDA_DEVICES_H

#include "record/cuda/nvml/health.h"

#include <cuda.h>

/* Asks the driver about the GPU, the first time. NVML's part follows from a thread of its own. */
void devices_add(uint32_t ordinal);

void devices_allow_peer(uint32_t ordinal, uint32_t peer);
void devices_set_limit(uint32_t ordinal, CUlimit limit, uint64_t bytes);

/* Whether this is a client of an MPS server. */
bool devices_are_shared(void);

/* Waits for NVML's part, since a process must not exit while a library is being loaded. */
void devices_settle(uint64_t deadline_ns);

/* Changes whenever a device does. */
uint64_t devices_revision(void);

/* Copies the devices, whose strings live for ever, and gives their number. */
size_t devices_copy(struct trace_device copies[MAX_DEVICES]);

#endif
