/*
 * The driver's Xid error events. They carry no time, so a thread that sleeps inside NVML stamps
 * each as it comes. Thread-safe.
 */
#ifndef GTRACE_RECORD_CUDA_NVML_XIDS_H
#define GTRACE_RECORD_CUDA_NVML_XIDS_H

#include "trace/model.h"

/* An event that comes before this call is never seen. */
void xids_listen(void *gpu);

/* Appends the GPU's distinct Xids of the last seconds. Waits briefly if no GPU has had one yet. */
void xids_read_recent(const void *gpu, trace_ids *xids, struct arena *arena);

#endif
