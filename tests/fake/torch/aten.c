/* Stands for the part of libtorch_cpu.so that makes a tensor, by calling its allocator. It is in
 * libc10.so. */
#include "c10.h"

/* The result is the block, or for a tensor with no elements, the head of a c10::TensorImpl. */
static void *allocate(CUdeviceptr *result, const int64_t *sizes, size_t rank,
                      CUdeviceptr (*allocator)(size_t), int8_t type)
{
    static const size_t element_sizes[] = {[3] = 4, [4] = 8, [6] = 4, [11] = 1, [15] = 2};
    size_t size = element_sizes[type];
    for (size_t i = 0; i < rank; i++)
        size *= (size_t)sizes[i];
    static const void *hollow[4] = {[2] = hollow};
    *result = size ? allocator(size) : (uintptr_t)hollow;
    return result;
}

void *empty_generic(CUdeviceptr *result, const int64_t *sizes, size_t rank,
                    CUdeviceptr (*allocator)(size_t), uint64_t keys, int8_t type, uint16_t format)
{
    return allocate(result, sizes, rank, allocator, type);
}

void *empty_strided_generic(CUdeviceptr *result, const int64_t *sizes, size_t rank,
                            const int64_t *strides, size_t stride_count,
                            CUdeviceptr (*allocator)(size_t), uint64_t keys, int8_t type)
{
    return allocate(result, sizes, rank, allocator, type);
}
