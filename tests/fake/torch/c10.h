/* The doubles of PyTorch's libc10.so and libc10_cuda.so. For one thread. */
#ifndef GTRACE_FAKE_TORCH_C10_H
#define GTRACE_FAKE_TORCH_C10_H

#include "../fake.h"

FAKE_EXPORT void
report_memory(void *block, int64_t size, size_t allocated, size_t reserved,
              uint16_t device) __asm__("_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE");

FAKE_EXPORT void
report_refusal(int64_t size, size_t allocated, size_t reserved,
               uint16_t device) __asm__("_ZN3c1027reportOutOfMemoryToProfilerElmmNS_6DeviceE");

/* The sum of the sizes that reached those functions. */
FAKE_EXPORT int64_t fake_reported_bytes(void);

/* The first gap that fits in one pool of 2 MiB, rounded to 512 bytes, or 0. Its contents are kept.
 */
FAKE_EXPORT CUdeviceptr fake_tensor_new(size_t size);
FAKE_EXPORT void fake_tensor_free(CUdeviceptr address);

#endif
