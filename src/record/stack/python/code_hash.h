/*
 * Tells apart code objects that have no serial number, as before Python 3.12. Thread-safe.
 *
 * A freed code object's address is soon reused, and so are those of its name and tables, so only
 * the contents tell the two apart. Hashing them on every walk is slow. The hash is therefore kept
 * by address, and a wrapper around the type's destructor drops it.
 */
#ifndef GTRACE_RECORD_STACK_PYTHON_CODE_HASH_H
#define GTRACE_RECORD_STACK_PYTHON_CODE_HASH_H

#include "record/stack/python/layout.h"

#include <stdatomic.h>

enum {
    CODE_ALIGNMENT = 16,
    CODE_HASH_SLOTS = 4096,
};

/* An entry has the address's bits above those that chose its slot, and then the hash. */
extern _Atomic uint64_t code_hashes[CODE_HASH_SLOTS];

void code_hashes_start(void *library);
bool code_hashes_are_kept(void);

/* Gives the new entry. The calling thread must be running the code, which keeps it alive. */
uint64_t code_hash_add(const struct python_layout *layout, uintptr_t code);

static inline _Atomic uint64_t *code_hash_slot(uintptr_t code)
{
    return &code_hashes[code / CODE_ALIGNMENT % CODE_HASH_SLOTS];
}

static inline uint64_t code_hash_tag(uintptr_t code)
{
    return code / CODE_ALIGNMENT / CODE_HASH_SLOTS;
}

/* The entry, or 0. It may be stale unless code_hashes_are_kept(). */
static inline uint64_t code_hash_find(uintptr_t code)
{
    uint64_t entry = atomic_load_explicit(code_hash_slot(code), memory_order_relaxed);
    return entry >> 32 == code_hash_tag(code) ? entry : 0;
}

#endif
