#include "support/lock.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

static __thread uint64_t held_ranks;

void lock_order_take(unsigned rank, bool waits)
{
    if (waits && held_ranks >> rank) {
        fprintf(stderr, "gtrace: lock order: rank %u is taken while rank %d is held\n", rank,
                63 - __builtin_clzll(held_ranks));
        abort();
    }
    held_ranks |= 1ULL << rank;
}

void lock_order_give(unsigned rank)
{
    held_ranks &= ~(1ULL << rank);
}
