/* Stands for libtorch_cuda.so, which makes its tensors through libtorch_cpu.so. */
#include "c10.h"

CUdeviceptr fake_empty(const int64_t *sizes, const int64_t *strides, size_t rank, int type)
{
    CUdeviceptr tensor;
    if (strides)
        empty_strided_generic(&tensor, sizes, rank, strides, rank, fake_tensor_new, 0,
                              (int8_t)type);
    else
        empty_generic(&tensor, sizes, rank, fake_tensor_new, 0, (int8_t)type, 0);
    return tensor;
}

/* Weak, so that it is called through the library's own slot, as in PyTorch. */
__attribute__((weak)) void resize_bytes_cuda(void *storage, size_t bytes)
{
    *(CUdeviceptr *)storage = fake_tensor_new(bytes);
}

CUdeviceptr fake_resized(size_t bytes, int type)
{
    CUdeviceptr *storage = ((CUdeviceptr **)fake_empty(&(int64_t){0}, NULL, 1, type))[2];
    resize_bytes_cuda(storage, bytes);
    return *storage;
}
