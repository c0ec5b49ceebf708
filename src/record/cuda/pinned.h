/* Pinned host memory for markers, which stays readable after a fault. Thread-safe. */
#ifndef GTRACE_RECORD_CUDA_PINNED_H
#define GTRACE_RECORD_CUDA_PINNED_H

#include "record/host/locks.h"

#include <cuda.h>
#include <stdint.h>

struct pinned {
    struct mutex lock;
    uint8_t *host;
    CUdeviceptr device;
    uint8_t *taken; /* a byte for each unit */
};

/* Zeroed bytes of it. All zeros is none. */
struct pinned_range {
    uint8_t *host;
    CUdeviceptr device;
    size_t size;
};

void pinned_init(struct pinned *pinned);

/* Allocates the memory in the current context. If that fails, every take fails. */
void pinned_reserve(struct pinned *pinned);

/* The memory has gone with its context, so every take fails from now on. */
void pinned_end(struct pinned *pinned);

struct pinned_range pinned_take(struct pinned *pinned, size_t size);

/* Touches no pinned memory, so the context may have ended. */
void pinned_give_back(struct pinned *pinned, struct pinned_range range);

/* The word at the start of a range, which the GPU writes. */
static inline uint32_t pinned_read_word(const struct pinned_range *range)
{
    return __atomic_load_n((const uint32_t *)range->host, __ATOMIC_ACQUIRE);
}

#endif
