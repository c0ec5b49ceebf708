#include "record/stack/python/code_hash.h"

#include "record/stack/python/object.h"
#include "support/map.h"

#include <dlfcn.h>

typedef void (*destructor)(void *object);

_Atomic uint64_t code_hashes[CODE_HASH_SLOTS];
static _Atomic destructor *_Atomic dealloc_slot;
static _Atomic destructor next_dealloc;

static uint64_t hash_string(const struct python_layout *layout, uintptr_t string)
{
    struct python_characters characters = python_characters_of(layout, string, NULL);
    return hash_bytes(0, (const void *)characters.address, characters.count * characters.width);
}

/* All that decides a frame's file, function and line. */
static uint32_t hash_code(const struct python_layout *layout, uintptr_t code)
{
    uintptr_t lines = safe_read_word(NULL, code + layout->code_lines);
    uint64_t hash = (uint32_t)safe_read_int(NULL, code + layout->code_first_line);
    hash = hash_mix(hash, hash_string(layout, safe_read_word(NULL, code + layout->code_file)));
    hash = hash_mix(hash, hash_string(layout, safe_read_word(NULL, code + layout->code_name)));
    size_t size = safe_read_word(NULL, lines + PYTHON_OBJECT_SIZE);
    return (uint32_t)hash_bytes(hash, (const void *)(lines + PYTHON_BYTES_DATA), size);
}

uint64_t code_hash_add(const struct python_layout *layout, uintptr_t code)
{
    uint64_t entry = code_hash_tag(code) << 32 | hash_code(layout, code);
    atomic_store_explicit(code_hash_slot(code), entry, memory_order_relaxed);
    return entry;
}

static void forget_code(void *code)
{
    atomic_store_explicit(code_hash_slot((uintptr_t)code), 0, memory_order_relaxed);
    next_dealloc(code);
}

void code_hashes_start(void *library)
{
    char *type = dlsym(library, "PyCode_Type");
    if (!type)
        return;
    _Atomic destructor *slot = (_Atomic destructor *)(type + PYTHON_TYPE_DEALLOC);
    destructor next = *slot;
    next_dealloc = next;
    if (atomic_compare_exchange_strong(slot, &next, forget_code))
        dealloc_slot = slot;
}

/* Another tool may replace the destructor, and need not call this one. */
bool code_hashes_are_kept(void)
{
    _Atomic destructor *slot = dealloc_slot;
    if (slot && *slot != forget_code)
        dealloc_slot = slot = NULL;
    return slot;
}
