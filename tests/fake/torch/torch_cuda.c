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
