/* Walks native stacks. Thread-safe; takes the stack lock only for an address that is new to it. */
#ifndef GTRACE_RECORD_STACK_NATIVE_UNWIND_H
#define GTRACE_RECORD_STACK_NATIVE_UNWIND_H

#include "symbols/elf_image.h"

enum {
    MAX_NATIVE_DEPTH = 128,
    MAX_STACK_SLOTS = 3 * MAX_NATIVE_DEPTH,
};

struct native_registers {
    uintptr_t ip; /* a return address, or one past the start of an interrupted instruction */
    uintptr_t sp;
    uintptr_t fp;
    uintptr_t fp_at; /* if not 0, fp is still to be read from here */
};

struct native_stack {
    uint64_t key; /* equal keys mean the same frames in the same modules */
    size_t depth;
    bool in_worker_loop;
    uintptr_t addresses[MAX_NATIVE_DEPTH]; /* as in native_registers.ip, innermost first */

    /* The words that the walk read, counted from the start of the readable memory. */
    uint16_t slots[MAX_STACK_SLOTS];
    size_t slot_count;
    bool has_all_slots;
    uint64_t epoch;
};

/* Changes before and after addresses come to mean other code. A walk that saw that starts again. */
extern _Atomic uint64_t native_epoch;

/* Call once. If it cannot load libunwind, all stacks are empty. */
void native_start(void);

/* Catches up with the loader. Call it before a walk when loader_may_have_loaded(). */
void native_update(void);

/* `readable` is memory that may be read directly. The rest is read safely, so no stack can fault.
 */
void native_walk(struct native_stack *stack, struct native_registers from,
                 struct address_range readable);

/* Async-signal-safe. */
struct native_registers native_registers_at_signal(const void *context);

/* Like native_walk(), for a thread that a signal stopped at any instruction. */
void native_walk_interrupted(struct native_stack *stack, struct native_registers from);

#endif
