/*
 * The kernel module, and the calls that the driver makes to it through its import of ioctl. The
 * layouts are written out here a second time, as offsets, so that a slip in gtrace's own shows.
 */
#ifndef GTRACE_FAKE_DRIVER_KMD_H
#define GTRACE_FAKE_DRIVER_KMD_H

#include "backing.h"

/* Makes the module answer this library's calls too. Needs no lock. */
void kmd_attach(void *library);

void kmd_open_context(CUcontext context);
void kmd_close_context(CUcontext context);

/* Memory that is not allocated here, as another process's is not, gets a handle without a call. */
void kmd_allocate(struct backing *backing, bool is_own);
void kmd_free(struct backing *backing);

void kmd_map(CUdeviceptr address, const struct backing *backing);
void kmd_unmap(CUdeviceptr address);

/* The driver's first call about a fault, and the one that reads what the SMs recorded. */
void kmd_begin_recovery(CUcontext context);
void kmd_end_recovery(CUcontext context);

#endif
