/*
 * This process's GPU memory and the driver's record of its fault, from NVIDIA's kernel module. Both
 * can be had after CUDA has failed, by any user, and nothing is exported. No other folder knows a
 * handle or a layout. Thread-safe.
 */
#ifndef GTRACE_KMD_KMD_H
#define GTRACE_KMD_KMD_H

#include "trace/model.h"

/* Once, before the first context is made. Takes libcuda's handle from dlopen(). */
void kmd_listen(void *libcuda);

/* In a forked child, where the table's lock may be held for ever. Async-signal-safe. */
void kmd_abandon(void);

/* Appends what is mapped, in rising order. Only what this process allocated is readable. */
void kmd_list_ranges(trace_mappings *ranges, struct arena *arena);

enum kmd_reach {
    KMD_READS,
    KMD_REFUSES,    /* as gVisor does */
    KMD_IS_UNKNOWN, /* no call had a layout that gtrace knows. WSL2 has no such module */
    KMD_IS_SILENT,  /* for a caller that gave up waiting */
};

/* Tries to read some memory. It may block. */
enum kmd_reach kmd_try(void);

/* False unless all of it was read. It may block. */
bool kmd_read(uint64_t address, void *out, size_t size);

/* When the driver began to handle a fault, on clock_now(). 0 if it was not seen to. */
uint64_t kmd_recovery_time(void);

/* The access that caused this error, as far as the driver knows it. It may block. */
struct trace_fault kmd_fault(uint32_t error);

#endif
