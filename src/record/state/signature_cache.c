#include "record/state/signature_cache.h"

static bool evict(struct signature_cache *cache, struct ring *ring, struct signature_entry *entry)
{
    if (!entry->key)
        return true;
    if (!ring_append(ring,
                     &(struct operation){.signature = entry->signature, .state = OPERATION_VOID}))
        return false;
    signature_release(entry->signature);
    *entry = (struct signature_entry){0};
    cache->count--;
    return true;
}

/* The epoch is part of every key, so older entries would only keep unloaded kernels alive. */
static void evict_all(struct signature_cache *cache, struct ring *ring)
{
    for (size_t set = 0; set < SIGNATURE_SETS && cache->count; set++) {
        for (size_t way = 0; way < SIGNATURE_WAYS; way++)
            evict(cache, ring, &cache->sets[set][way]);
    }
}

bool signature_cache_add(struct signature_cache *cache, struct ring *ring, uint64_t key,
                         struct signature *signature)
{
    if (cache->kernel_epoch != kernel_epoch) {
        cache->kernel_epoch = kernel_epoch;
        evict_all(cache, ring);
    }
    struct signature_entry *set = cache->sets[key / 2 % SIGNATURE_SETS];
    size_t way = 0;
    while (way < SIGNATURE_WAYS && set[way].key)
        way++;
    struct signature_entry *entry =
        &set[way < SIGNATURE_WAYS ? way : cache->turn++ % SIGNATURE_WAYS];
    if (!evict(cache, ring, entry))
        return false;
    *entry = (struct signature_entry){key | 1, signature};
    cache->count++;
    return true;
}
