/* The doubles of PyTorch's libc10.so, libc10_cuda.so and libtorch_cuda.so. For one thread. */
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

FAKE_EXPORT void *empty_generic(
    CUdeviceptr *result, const int64_t *sizes, size_t rank, CUdeviceptr (*allocator)(size_t),
    uint64_t keys, int8_t type,
    uint16_t format) __asm__("_ZN2at6detail13empty_genericEN3c108ArrayRefIlEEPNS1_9AllocatorENS1_"
                             "14DispatchKeySetENS1_10ScalarTypeESt8optionalINS1_12MemoryFormatEE");

FAKE_EXPORT void *empty_strided_generic(
    CUdeviceptr *result, const int64_t *sizes, size_t rank, const int64_t *strides,
    size_t stride_count, CUdeviceptr (*allocator)(size_t), uint64_t keys,
    int8_t type) __asm__("_ZN2at6detail21empty_strided_genericEN3c108ArrayRefIlEES3_PNS1_"
                         "9AllocatorENS1_14DispatchKeySetENS1_10ScalarTypeE");

/* A block for a tensor of this c10::ScalarType. The strides may be NULL. */
FAKE_EXPORT CUdeviceptr fake_empty(const int64_t *sizes, const int64_t *strides, size_t rank,
                                   int type);

FAKE_EXPORT void
resize_bytes_cuda(void *storage,
                  size_t bytes) __asm__("_ZN2at6native17resize_bytes_cudaEPN3c1011StorageImplEm");

/* A block for a tensor that is made with no elements, and then resized. */
FAKE_EXPORT CUdeviceptr fake_resized(size_t bytes, int type);

#endif
