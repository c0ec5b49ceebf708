/* Walks a Python thread's frames, without the GIL and without changing anything. Thread-safe. */
#ifndef GTRACE_RECORD_STACK_PYTHON_FRAMES_H
#define GTRACE_RECORD_STACK_PYTHON_FRAMES_H

#include "record/stack/python/layout.h"
#include "record/stack/safe_read.h"

enum {
    MAX_PYTHON_DEPTH = 256
};

struct python_frame {
    uintptr_t address;
    uintptr_t code;
    uintptr_t instruction; /* see python_layout.instruction_size */
};

struct python_stack {
    size_t depth;
    struct python_frame frames[MAX_PYTHON_DEPTH]; /* innermost first */
};

/*
 * A key of the calling thread's frames, from its innermost. Equal keys mean the same files,
 * functions and lines. 0 if there is no frame.
 */
uint64_t python_own_key(const struct python_layout *layout, uintptr_t top);

void python_walk_own(struct python_stack *stack, const struct python_layout *layout, uintptr_t top);

/*
 * For a thread state that may be changing or freed. False if the walk led to unreadable memory. The
 * code objects are not checked.
 */
bool python_walk(struct python_stack *stack, const struct python_layout *layout, uintptr_t thread,
                 struct safe_reader *reader);

#endif
