/*
 * The signatures of one thread's recent calls, by a hash of all that decides them.
 *
 * The cache holds their references, so the thread's records need none until the collector reaches
 * them. A signature that leaves the cache goes into the ring, behind all the records that use it.
 */
#ifndef GTRACE_RECORD_STATE_SIGNATURE_CACHE_H
#define GTRACE_RECORD_STATE_SIGNATURE_CACHE_H

#include "record/state/ring.h"

enum {
    SIGNATURE_SETS = 1024,
    SIGNATURE_WAYS = 4,
};

/* All zeros is empty. */
struct signature_cache {
    struct signature_entry {
        uint64_t key; /* odd */
        struct signature *signature;
    } sets[SIGNATURE_SETS][SIGNATURE_WAYS];
    size_t count;
    unsigned turn;
    uint64_t kernel_epoch;
};

static inline struct signature *signature_cache_find(const struct signature_cache *cache,
                                                     uint64_t key)
{
    const struct signature_entry *set = cache->sets[key / 2 % SIGNATURE_SETS];
    for (size_t way = 0; way < SIGNATURE_WAYS; way++) {
        if (set[way].key == (key | 1))
            return set[way].signature;
    }
    return NULL;
}

/* Takes over the reference, unless it gives false. */
bool signature_cache_add(struct signature_cache *cache, struct ring *ring, uint64_t key,
                         struct signature *signature);

#endif
