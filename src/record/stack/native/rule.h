/*
 * How to get from a native frame to its caller's. libunwind is asked once for each address, and
 * its answer is reduced to a step that takes a few instructions to follow.
 */
#ifndef GTRACE_RECORD_STACK_NATIVE_RULE_H
#define GTRACE_RECORD_STACK_NATIVE_RULE_H

#include "record/stack/native/module.h"

/* The return address is in the word below the caller's stack pointer, except after a signal. */
enum step_kind {
    STEP_FROM_SP,   /* the caller's stack pointer is sp + sp_offset */
    STEP_FROM_FP,   /* it is fp + sp_offset: frame pointers, alloca() */
    STEP_REALIGNED, /* it is stored at fp + sp_offset, and fp_offset counts from fp */
    STEP_SIGNAL,    /* the interrupted code's ucontext_t is at sp */
    STEP_END,
};

struct step {
    int32_t sp_offset;
    int16_t fp_offset; /* from the caller's stack pointer; the word below it if fp is not saved */
    uint8_t kind;
    bool saves_fp : 1;
    bool in_autograd : 1;
};

/* Loads libunwind. False, after a notice, if it cannot. Call once. */
bool step_start(void);

/* The step out of the instruction at this address. Reads no stack. Hold the stack lock. */
struct step step_learn(const struct module *module, uintptr_t address);

#endif
