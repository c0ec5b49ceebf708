#include "record/stack/python/frames.h"

#include "record/stack/python/object.h"
#include "record/stack/raw_key.h"
#include "support/compiler.h"
#include "support/map.h"

enum {
    MAX_WALKED = 4 * MAX_PYTHON_DEPTH, /* shims included; a changing stack may seem to loop */
    MEMO_SIZE = 64,
};

struct frame_cursor {
    uintptr_t next;
    size_t walked;
    size_t depth;
};

/* Passes over the interpreter's own frames. Inlined, so that a NULL reader leaves plain loads. */
__attribute__((always_inline)) static inline bool next_frame(struct frame_cursor *cursor,
                                                             const struct python_layout *layout,
                                                             struct python_frame *out,
                                                             struct safe_reader *reader)
{
    while (cursor->next && cursor->walked++ < MAX_WALKED && cursor->depth < MAX_PYTHON_DEPTH) {
        uintptr_t frame = cursor->next, at = frame + layout->frame_instruction;
        cursor->next = safe_read_word(reader, frame + layout->frame_previous);
        if (layout->frame_owner &&
            safe_read_byte(reader, frame + layout->frame_owner) >= PYTHON_OWNER_FIRST_SHIM)
            continue;
        *out = (struct python_frame){
            .address = frame,
            .code = safe_read_word(reader, frame + layout->frame_code) &
                    ~(uintptr_t)PYTHON_REFERENCE_TAGS,
            .instruction = layout->instruction_size ? (uintptr_t)safe_read_int(reader, at)
                                                    : safe_read_word(reader, at),
        };
        cursor->depth++;
        return true;
    }
    return false;
}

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
static uint64_t hash_code(const struct python_layout *layout, uintptr_t code)
{
    uintptr_t lines = safe_read_word(NULL, code + layout->code_lines);
    uint64_t hash = (uint32_t)safe_read_int(NULL, code + layout->code_first_line);
    hash = hash_mix(hash, hash_string(layout, safe_read_word(NULL, code + layout->code_file)));
    hash = hash_mix(hash, hash_string(layout, safe_read_word(NULL, code + layout->code_name)));
    return hash_mix(hash, hash_contents(lines + PYTHON_BYTES_DATA,
                                        safe_read_word(NULL, lines + PYTHON_OBJECT_SIZE)));
}

/*
 * A freed code object's address is soon reused, and so are those of its name and tables. Before
 * 3.12 only the contents tell the two apart. A stack repeats a few functions, hence the memo.
 */
__attribute__((noinline)) static uint64_t key_by_contents(const struct python_layout *layout,
                                                          uintptr_t top)
{
    uintptr_t hashed[MEMO_SIZE];
    uint64_t filled = 0;
    uint64_t key = 0;
    struct frame_cursor cursor = {.next = top};
    for (struct python_frame frame; next_frame(&cursor, layout, &frame, NULL);) {
        size_t slot = raw_key_add(0, frame.code) % MEMO_SIZE;
        if (!(filled >> slot & 1) || hashed[slot] != frame.code) {
            key = hash_mix(key, hash_code(layout, frame.code));
            hashed[slot] = frame.code;
            filled |= 1ULL << slot;
        }
        key = raw_key_add(raw_key_add(key, frame.code), frame.instruction);
    }
    return key;
}

/* From 3.12 each code object has a serial number, unless they have run out. */
HOT uint64_t python_own_key(const struct python_layout *layout, uintptr_t top)
{
    if (!layout->code_version || layout->instruction_size || !layout->frame_owner)
        return key_by_contents(layout, top);
    uint64_t instructions = 0, versions = 0;
    struct frame_cursor cursor = {.next = top};
    for (struct python_frame frame; next_frame(&cursor, layout, &frame, NULL);) {
        uint32_t version = (uint32_t)safe_read_int(NULL, frame.code + layout->code_version);
        if (UNLIKELY(!version) && safe_read_int(NULL, frame.code + layout->code_first_line))
            return key_by_contents(layout, top);
        instructions = raw_key_add(instructions, frame.instruction);
        versions = raw_key_add(versions, version);
    }
    return cursor.depth ? hash_mix(0, instructions) + versions : 0;
}

bool python_walk(struct python_stack *stack, const struct python_layout *layout, uintptr_t thread,
                 struct safe_reader *reader)
{
    if (reader)
        safe_reader_forget(reader);
    struct frame_cursor cursor = {.next = python_top_frame(layout, thread, reader)};
    while (next_frame(&cursor, layout, &stack->frames[cursor.depth], reader))
        continue;
    stack->depth = cursor.depth;
    return !reader || !reader->failed;
}
