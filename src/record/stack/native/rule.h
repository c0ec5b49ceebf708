/*
 * How to get from a native frame to its caller's. libunwind is asked once for each address, and
 * its answer is reduced to a rule that takes a few instructions to follow.
 */
#ifndef GTRACE_RECORD_STACK_NATIVE_RULE_H
#define GTRACE_RECORD_STACK_NATIVE_RULE_H

#include "record/stack/native/module.h"

/* The return address is in the word below the caller's stack pointer, except after a signal. */
enum rule_kind {
    RULE_FROM_SP,   /* the caller's stack pointer is sp + sp_offset */
    RULE_FROM_FP,   /* it is fp + sp_offset: frame pointers, alloca() */
    RULE_REALIGNED, /* it is stored at fp + sp_offset, and fp_offset counts from fp */
    RULE_SIGNAL,    /* the interrupted code's ucontext_t is at sp */
    RULE_END,
};

struct unwind_rule {
    int32_t sp_offset;
    int16_t fp_offset; /* from the caller's stack pointer */
    uint8_t kind;
    bool saves_fp : 1;
    bool in_worker_loop : 1;
};

/* Loads libunwind. False, after a notice, if it cannot. Call once. */
bool rule_start(void);

/* The rule for the instruction at this address. Reads no stack. Hold the stack lock. */
struct unwind_rule rule_learn(const struct module *module, uintptr_t address);

#endif
