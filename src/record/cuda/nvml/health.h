/* What NVML knows about a GPU, without root. Everything is optional. Thread-safe. */
#ifndef GTRACE_RECORD_CUDA_NVML_HEALTH_H
#define GTRACE_RECORD_CUDA_NVML_HEALTH_H

#include "trace/model.h"

enum {
    MAX_DEVICES = 64
};

/*
 * Takes the first readings of the GPU with this UUID, listens for its Xid events, and fills in the
 * device's physical_number and driver_version (a string that lives for ever). The first call loads
 * NVML, which is slow, so call it on one of gtrace's threads.
 */
void health_watch(struct trace_device *device);

/* Reads a watched GPU's health after a failure. False when NVML has nothing. */
bool health_read(uint32_t ordinal, struct trace_health *health, struct arena *arena);

#endif
