#include "record/cuda/pinned.h"

#include "record/cuda/driver.h"

#include "record/host/locks.h"

#include <stdlib.h>
#include <string.h>

enum {
    TOTAL_BYTES = 2 << 20,
    UNIT_BYTES = 64,
    UNIT_COUNT = TOTAL_BYTES / UNIT_BYTES,
};

void pinned_init(struct pinned *pinned)
{
    *pinned = (struct pinned){0};
    pinned->lock = (struct mutex)MUTEX_INIT(RANK_LEAF);
}

void pinned_reserve(struct pinned *pinned)
{
    void *host;
    unsigned flags = CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP;
    if (DRIVER(cuMemHostAlloc, &host, TOTAL_BYTES, flags) != CUDA_SUCCESS ||
        DRIVER(cuMemHostGetDevicePointer_v2, &pinned->device, host, 0) != CUDA_SUCCESS)
        return;
    pinned->host = host;
    pinned->taken = calloc(UNIT_COUNT, 1);
}

void pinned_end(struct pinned *pinned)
{
    HOLD(&pinned->lock);
    free(pinned->taken);
    pinned->taken = NULL;
}

static size_t units_for(size_t size)
{
    return (size + UNIT_BYTES - 1) / UNIT_BYTES;
}

struct pinned_range pinned_take(struct pinned *pinned, size_t size)
{
    HOLD(&pinned->lock);
    size_t needed = units_for(size), run = 0;
    for (size_t unit = 0; pinned->taken && unit < UNIT_COUNT; unit++) {
        run = pinned->taken[unit] ? 0 : run + 1;
        if (run < needed)
            continue;
        size_t first = unit + 1 - needed;
        memset(pinned->taken + first, 1, needed);
        return (struct pinned_range){
            .host = memset(pinned->host + first * UNIT_BYTES, 0, size),
            .device = pinned->device + first * UNIT_BYTES,
            .size = size,
        };
    }
    return (struct pinned_range){0};
}

void pinned_give_back(struct pinned *pinned, struct pinned_range range)
{
    HOLD(&pinned->lock);
    if (range.host && pinned->taken)
        memset(pinned->taken + (range.host - pinned->host) / UNIT_BYTES, 0, units_for(range.size));
}
