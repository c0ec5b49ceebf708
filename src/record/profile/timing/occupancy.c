#include "record/profile/timing/occupancy.h"

#include <sys/param.h>

enum {
    WARP_THREADS = 32,
    REGISTER_UNIT = 256, /* a warp's registers are allocated in these */
    PARTITIONS = 4,      /* each has its share of the registers, and holds whole warps */
};

static uint64_t round_up(uint64_t value, uint64_t unit)
{
    return (value + unit - 1) / unit * unit;
}

uint32_t occupancy_of(const struct sm_limits *sm, uint32_t block_threads, uint32_t thread_registers,
                      uint32_t block_shared_bytes)
{
    uint64_t sm_warps = (uint64_t)sm->threads / WARP_THREADS;
    uint64_t block_warps = round_up(block_threads, WARP_THREADS) / WARP_THREADS;
    if (!sm_warps || !block_warps)
        return 0;
    uint64_t blocks = MIN((uint64_t)sm->blocks, sm_warps / block_warps);

    uint64_t warp_registers = round_up((uint64_t)thread_registers * WARP_THREADS, REGISTER_UNIT);
    if (warp_registers) {
        uint64_t warps = (uint64_t)sm->registers / PARTITIONS / warp_registers * PARTITIONS;
        blocks = MIN(blocks, warps / block_warps);
    }

    uint64_t shared_bytes = round_up(block_shared_bytes + (uint64_t)sm->reserved_shared_bytes,
                                     sm->compute_major >= 8 ? 128 : 256);
    if (shared_bytes)
        blocks = MIN(blocks, (uint64_t)sm->shared_bytes / shared_bytes);
    return (uint32_t)(blocks * block_warps * 10000 / sm_warps);
}
