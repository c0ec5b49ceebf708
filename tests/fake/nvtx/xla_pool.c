/* The one large allocation in which XLA keeps all its arrays. */
#include "../fake.h"

FAKE_EXPORT CUdeviceptr fake_xla_pool(size_t size);
CUdeviceptr fake_xla_pool(size_t size)
{
    CUdeviceptr pool;
    return cuMemAlloc_v2(&pool, size) == CUDA_SUCCESS ? pool : 0;
}
