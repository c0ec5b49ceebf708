/* Reads the driver's descriptions of two- and three-dimensional copies. */
#ifndef GTRACE_RECORD_CUDA_PITCHED_COPY_H
#define GTRACE_RECORD_CUDA_PITCHED_COPY_H

#include <cuda.h>
#include <stdint.h>

static inline uint64_t copy_address(CUmemorytype type, const void *host, CUdeviceptr device)
{
    if (type == CU_MEMORYTYPE_ARRAY)
        return 0;
    return type == CU_MEMORYTYPE_HOST ? (uintptr_t)host : device;
}

/* The driver's three descriptions of a copy have these fields in common. */
#define SET_PITCHED_VALUES(values, copy, depth)                                                    \
    do {                                                                                           \
        (values)[0] = copy_address((copy)->dstMemoryType, (copy)->dstHost, (copy)->dstDevice);     \
        (values)[1] = (copy)->WidthInBytes * (copy)->Height * (depth);                             \
        (values)[2] = copy_address((copy)->srcMemoryType, (copy)->srcHost, (copy)->srcDevice);     \
    } while (0)

#endif
