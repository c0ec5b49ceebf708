/*
 * One address space for all devices. The lowest free range is always taken, so addresses are reused
 * at once. As on a real machine, the host cannot read device memory.
 */
#ifndef GTRACE_FAKE_DRIVER_MEMORY_H
#define GTRACE_FAKE_DRIVER_MEMORY_H

#include "backing.h"

enum memory_kind {
    MEMORY_DEVICE,
    MEMORY_POOL,
    MEMORY_MAPPED,
    MEMORY_IPC,
    MEMORY_RESERVED,
    MEMORY_PINNED,
    MEMORY_MANAGED,
    MEMORY_REGISTERED,
};

/* In the current context, at an address of the driver's choice. */
CUresult memory_allocate(enum memory_kind kind, size_t size, CUdeviceptr *out);

/* For MEMORY_MAPPED and MEMORY_REGISTERED, whose address is given. */
CUresult memory_attach(enum memory_kind kind, size_t size, CUdeviceptr address);

/* A reservation at this address, if that is free and the driver would honour it. */
bool memory_reserve_at(CUdeviceptr address, size_t size);

/* Gives the range at this address another backing, and takes over the reference. */
void memory_back(CUdeviceptr address, struct backing *backing);

/* NULL unless the address is in a range of this kind. */
struct backing *memory_backing(enum memory_kind kind, CUdeviceptr address);

/* What the GPU finds at the address, or NULL. Lowers `size` to as much as lies in one piece. */
uint8_t *memory_bytes(CUdeviceptr address, size_t *size);

CUresult memory_free(enum memory_kind kind, CUdeviceptr address);
void memory_free_if_pooled(CUdeviceptr address);
void memory_free_all(CUcontext context);

/* Takes bytes from the current device's capacity, or gives them back if negative. */
CUresult memory_charge(int64_t bytes);

/* Either result may be NULL. */
CUresult memory_get_range(CUdeviceptr address, CUdeviceptr *base, size_t *size);

/* Whether the address is in one of the driver's ranges, be it only a reservation. */
bool memory_is_known(CUdeviceptr address);

/* Whether the address is the driver's, with nothing behind it. */
bool memory_is_unmapped(CUdeviceptr address);

/* The address as a pointer if the host can reach it, or NULL. */
void *memory_on_host(CUdeviceptr address);

#endif
