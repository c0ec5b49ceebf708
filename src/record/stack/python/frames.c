#include "record/stack/python/frames.h"

#include "record/stack/python/code_hash.h"
#include "record/stack/raw_key.h"
#include "support/compiler.h"
#include "support/map.h"

enum {
    MAX_WALKED = 4 * MAX_PYTHON_DEPTH, /* shims included; a changing stack may seem to loop */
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

__attribute__((noinline)) static uint64_t key_by_contents(const struct python_layout *layout,
                                                          uintptr_t top)
{
    bool are_kept = code_hashes_are_kept();
    uint64_t instructions = 0, codes = 0;
    struct frame_cursor cursor = {.next = top};
    for (struct python_frame frame; next_frame(&cursor, layout, &frame, NULL);) {
        uint64_t entry = are_kept ? code_hash_find(frame.code) : 0;
        instructions = raw_key_add(instructions, frame.instruction);
        if (UNLIKELY(!entry))
            entry = code_hash_add(layout, frame.code);
        codes = raw_key_add(codes + frame.code, entry);
    }
    return cursor.depth ? hash_mix(0, instructions) + codes : 0;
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

static void walk_from(struct python_stack *stack, const struct python_layout *layout, uintptr_t top,
                      struct safe_reader *reader)
{
    struct frame_cursor cursor = {.next = top};
    while (next_frame(&cursor, layout, &stack->frames[cursor.depth], reader))
        continue;
    stack->depth = cursor.depth;
}

void python_walk_own(struct python_stack *stack, const struct python_layout *layout, uintptr_t top)
{
    walk_from(stack, layout, top, NULL);
}

bool python_walk(struct python_stack *stack, const struct python_layout *layout, uintptr_t thread,
                 struct safe_reader *reader)
{
    safe_reader_forget(reader);
    uintptr_t top = safe_read_word(reader, thread + layout->thread_frame);
    if (top && layout->has_cframe)
        top = safe_read_word(reader, top + layout->cframe_frame);
    walk_from(stack, layout, top, reader);
    return !reader->failed;
}
