/* Stands for libc10.so, which has the function that tells PyTorch's profiler of each block. */
#include "c10.h"

static int64_t reported_bytes;

void report_memory(void *block, int64_t size, size_t allocated, size_t reserved, uint16_t device)
{
    reported_bytes += size;
}

void report_refusal(int64_t size, size_t allocated, size_t reserved, uint16_t device)
{
    reported_bytes += size;
}

int64_t fake_reported_bytes(void)
{
    return reported_bytes;
}
