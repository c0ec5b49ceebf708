#include "record/stack/python/code_hash.h"

#include "record/stack/python/object.h"
#include "record/stack/raw_key.h"
#include "support/map.h"

#include <dlfcn.h>

typedef void (*destructor)(void *object);

_Atomic uint64_t code_hashes[CODE_HASH_SLOTS];
static _Atomic destructor *_Atomic dealloc_slot;
static _Atomic destructor next_dealloc;

typedef uint64_t word_pair __attribute__((vector_size(16)));

/* A sum, and a sum of those sums, which tells where each byte was. Vectors make it quick. */
static uint64_t hash_contents(uintptr_t address, size_t size)
{
    const char *bytes = (const char *)address;
    word_pair low, high;
    const size_t stride = sizeof(low) + sizeof(high);
    if (size < stride)
        return hash_bytes(0, bytes, size);
    const char *last = bytes + size - stride;
    memcpy(&low, last, sizeof(low));
    memcpy(&high, last + sizeof(low), sizeof(high));
    word_pair low_sums = {0}, high_sums = {0};
    for (; bytes < last; bytes += stride) {
        word_pair next;
        low_sums += low;
        high_sums += high;
        low += *(word_pair *)memcpy(&next, bytes, sizeof(next));
        high += *(word_pair *)memcpy(&next, bytes + sizeof(next), sizeof(next));
    }
    uint64_t first = raw_key_add(raw_key_add(size, low[0]), low_sums[0]);
    uint64_t second = raw_key_add(raw_key_add(size, high[0]), high_sums[0]);
    first = raw_key_add(raw_key_add(first, low[1]), low_sums[1]);
    second = raw_key_add(raw_key_add(second, high[1]), high_sums[1]);
    return hash_mix(0, first) + second;
}

static uint64_t hash_string(const struct python_layout *layout, uintptr_t string)
{
    struct python_characters characters = python_characters_of(layout, string, NULL);
    return hash_contents(characters.address, characters.count * characters.width);
}

/* All that decides a frame's file, function and line. */
static uint32_t hash_code(const struct python_layout *layout, uintptr_t code)
{
    uintptr_t lines = safe_read_word(NULL, code + layout->code_lines);
    uint64_t hash = (uint32_t)safe_read_int(NULL, code + layout->code_first_line);
    hash = hash_mix(hash, hash_string(layout, safe_read_word(NULL, code + layout->code_file)));
    hash = hash_mix(hash, hash_string(layout, safe_read_word(NULL, code + layout->code_name)));
    size_t size = safe_read_word(NULL, lines + PYTHON_OBJECT_SIZE);
    return (uint32_t)hash_mix(hash, hash_contents(lines + PYTHON_BYTES_DATA, size));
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
