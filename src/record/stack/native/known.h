/*
 * The native stacks that one thread has unwound. A walk depends only on where it starts and on the
 * words that it reads. So a stack is confirmed by reading those words again, which takes loads
 * that do not wait for each other, and no unwind rule.
 */
#ifndef GTRACE_RECORD_STACK_NATIVE_KNOWN_H
#define GTRACE_RECORD_STACK_NATIVE_KNOWN_H

#include "record/stack/native/unwind.h"

enum {
    KNOWN_SETS = 512,
    KNOWN_WAYS = 8,
    KNOWN_WORDS = 1 << 16,
};

struct known_stack {
    const uintptr_t *base;
    uint64_t check; /* a hash of the words, the epoch and the innermost address */
    uint64_t key;   /* as in struct native_stack */
    uint16_t slot_pairs;
    bool in_worker_loop;
    uint16_t slots[];
};

/* All zeros is empty. When it is full it starts again. */
struct known_stacks {
    struct known_way {
        uint16_t tag; /* never 0 in a used one */
        uint16_t at;  /* in `words` */
    } sets[KNOWN_SETS][KNOWN_WAYS];
    size_t used;
    unsigned turn;
    uint64_t words[KNOWN_WORDS];
};

/*
 * `base` is a frame of the calling thread: a saved fp, then a return address. Slots count from
 * there. The hint is anything that tells calls apart, such as a kernel. NULL if none is confirmed.
 */
const struct known_stack *known_stack_find(const struct known_stacks *stacks, const uintptr_t *base,
                                           uint64_t hint);

/* Takes a walk from that base. One that read any other memory is not kept. */
void known_stack_add(struct known_stacks *stacks, const uintptr_t *base, uint64_t hint,
                     const struct native_stack *stack);

#endif
