#include "record/stack/native/known.h"

#include "record/stack/raw_key.h"
#include "support/map.h"

#include "support/compiler.h"

#include <stdatomic.h>
#include <string.h>

/* Where a stack differs from the known one, a slot can lie in a sanitizer's padding. */
__attribute__((no_sanitize("address", "thread"))) static inline uint64_t
hash_slots(const struct known_stack *known, uint64_t epoch)
{
    const uintptr_t *base = known->base;
    const uint16_t *end = known->slots + 2 * (size_t)known->slot_pairs;
    /* Two chains, so that neither's multiplications hold up the loads. */
    uint64_t even = base[1], odd = epoch;
#pragma GCC unroll 4
    for (const uint16_t *slot = known->slots; slot < end; slot += 2) {
        even = raw_key_add(even, base[slot[0]]);
        odd = raw_key_add(odd, base[slot[1]]);
    }
    return hash_mix(0, even) + odd;
}

static uint64_t place_of(const uintptr_t *base, uint64_t hint)
{
    return hash_mix(raw_key_add(0, (uintptr_t)base), hint);
}

static uint16_t tag_of(uint64_t place)
{
    return (uint16_t)(place >> 48) | 1;
}

HOT const struct known_stack *known_stack_find(const struct known_stacks *stacks,
                                               const uintptr_t *base, uint64_t hint)
{
    uint64_t place = place_of(base, hint);
    const struct known_way *set = stacks->sets[place % KNOWN_SETS];
    for (const struct known_way *way = set; way < set + KNOWN_WAYS && way->tag; way++) {
        const struct known_stack *known = (const struct known_stack *)&stacks->words[way->at];
        if (way->tag == tag_of(place) && known->base == base &&
            known->check == hash_slots(known, native_epoch))
            return known;
    }
    return NULL;
}

void known_stack_add(struct known_stacks *stacks, const uintptr_t *base, uint64_t hint,
                     const struct native_stack *stack)
{
    if (!stack->has_all_slots)
        return;
    size_t pairs = (stack->slot_count + 1) / 2;
    size_t bytes = sizeof(struct known_stack) + 2 * pairs * sizeof(*stack->slots);
    size_t words = (bytes + sizeof(*stacks->words) - 1) / sizeof(*stacks->words);
    if (stacks->used + words > KNOWN_WORDS) {
        memset(stacks->sets, 0, sizeof(stacks->sets));
        stacks->used = 0;
    }
    struct known_stack *known = (struct known_stack *)&stacks->words[stacks->used];
    known->base = base;
    known->key = stack->key;
    known->slot_pairs = (uint16_t)pairs;
    known->in_worker_loop = stack->in_worker_loop;
    memcpy(known->slots, stack->slots, stack->slot_count * sizeof(*stack->slots));
    if (stack->slot_count % 2)
        known->slots[stack->slot_count] = 1; /* the return address, once more */
    known->check = hash_slots(known, stack->epoch);

    uint64_t place = place_of(base, hint);
    struct known_way *set = stacks->sets[place % KNOWN_SETS];
    size_t way = 0;
    while (way < KNOWN_WAYS && set[way].tag)
        way++;
    set[way < KNOWN_WAYS ? way : stacks->turn++ % KNOWN_WAYS] =
        (struct known_way){tag_of(place), (uint16_t)stacks->used};
    stacks->used += words;
}
