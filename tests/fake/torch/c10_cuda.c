/* Stands for libc10_cuda.so, with its caching allocator. */
#include "c10.h"

#include <stdlib.h>

enum {
    UNIT = 512,
    UNITS = 4096,
    CUDA_0 = 1,
};

static CUdeviceptr pool;
static size_t lengths[UNITS]; /* of the block that starts at each unit */

CUdeviceptr fake_tensor_new(size_t size)
{
    size_t length = (size + UNIT - 1) / UNIT, start = 0;
    if (!pool && cuMemAlloc_v2(&pool, (size_t)UNIT * UNITS) != CUDA_SUCCESS)
        abort();
    for (size_t at = 0; at < start + length; at++) {
        if (at == UNITS) {
            report_refusal((int64_t)size, 0, 0, CUDA_0);
            return 0;
        }
        if (lengths[at])
            start = at + lengths[at];
    }
    lengths[start] = length;
    report_memory((void *)(pool + start * UNIT), (int64_t)(length * UNIT), 0, 0, CUDA_0);
    return pool + start * UNIT;
}

void fake_tensor_free(CUdeviceptr address)
{
    size_t *length = &lengths[(address - pool) / UNIT];
    report_memory((void *)address, -(int64_t)(*length * UNIT), 0, 0, CUDA_0);
    *length = 0;
}
