#include "record/stack/native/unwind.h"

#include "record/stack/lock.h"
#include "record/stack/native/loader.h"
#include "record/stack/native/rule.h"
#include "record/stack/raw_key.h"
#include "record/stack/safe_read.h"
#include "support/map.h"

#include <stdatomic.h>
#include <ucontext.h>

enum {
    MAX_STEPS = 1 << 15,
    INDEX_SIZE = 2 * MAX_STEPS,
    WORD = sizeof(uintptr_t),
    LOWEST_CODE = 4096,
};

#define CODE_LIMIT ((uintptr_t)1 << 56)

struct known_step {
    _Atomic uintptr_t ip;
    _Atomic struct step step;
};

/*
 * Written under the stack lock and read without it. Steps lie in the order in which they were
 * learned, so a frame's caller is usually next to it, in the same cache line. Entry 0 and the last
 * stay empty.
 */
static struct known_step steps[MAX_STEPS];
static _Atomic uint16_t step_index[INDEX_SIZE];
static size_t step_count;

/* Changes before and after the steps are forgotten. A walk that saw it change starts again. */
static _Atomic uint64_t epoch;

static int (*_Atomic autograd_task)(void);
static bool can_unwind;

void native_start(void)
{
    can_unwind = step_start();
}

static void forget_steps(void)
{
    epoch++;
    for (size_t i = 1; i <= step_count; i++)
        atomic_store_explicit(&steps[i].ip, 0, memory_order_release);
    for (size_t i = 0; i < INDEX_SIZE; i++)
        atomic_store_explicit(&step_index[i], 0, memory_order_release);
    step_count = 0;
    epoch++;
}

static uint64_t update_modules(void)
{
    bool stale;
    uint64_t state = modules_update(&stale);
    if (stale)
        forget_steps();
    return state;
}

void native_update(void)
{
    HOLD_STACK_LOCK();
    loader_acknowledge(update_modules());
}

/* The address's entry, or NULL with the slot of the index where it would go. */
static inline struct known_step *find_step(uintptr_t ip, size_t *slot)
{
    for (*slot = raw_key_add(0, ip) % INDEX_SIZE;; *slot = (*slot + 1) % INDEX_SIZE) {
        uint16_t number = step_index[*slot];
        if (!number)
            return NULL;
        if (steps[number].ip == ip)
            return &steps[number];
    }
}

__attribute__((noinline)) static struct known_step *learn_step(uintptr_t ip)
{
    HOLD_STACK_LOCK();
    update_modules(); /* an unload alone goes unnoticed until here, and its tables are gone */
    if (step_count == MAX_STEPS - 2)
        forget_steps();
    size_t slot;
    struct known_step *known = find_step(ip, &slot);
    if (known)
        return known;

    const struct module *module = module_at(ip - 1);
    struct step step = step_learn(module, ip - 1);
    if (module->autograd_task && span_holds(module->autograd_loop, ip - 1)) {
        step.in_autograd = true;
        autograd_task = module->autograd_task;
    }
    known = &steps[++step_count];
    known->step = step;
    known->ip = ip;
    step_index[slot] = (uint16_t)step_count;
    return known;
}

/* NULL if the address cannot be code. */
static inline struct known_step *step_at(uintptr_t ip, struct known_step *callee)
{
    if (callee[1].ip == ip)
        return ip ? &callee[1] : NULL;
    size_t slot;
    struct known_step *known = find_step(ip, &slot);
    return known || ip - LOWEST_CODE >= CODE_LIMIT ? known : learn_step(ip);
}

/* A step through generated code is a guess, and can land in a sanitizer's padding. */
__attribute__((no_sanitize("address", "thread", "alignment"))) static inline uintptr_t
load(uintptr_t address)
{
    return *(const uintptr_t *)address;
}

struct native_registers native_registers_at_signal(const void *context)
{
#if defined(__x86_64__)
    const greg_t *saved = ((const ucontext_t *)context)->uc_mcontext.gregs;
    return (struct native_registers){.ip = (uintptr_t)saved[REG_RIP] + 1,
                                     .sp = (uintptr_t)saved[REG_RSP],
                                     .fp = (uintptr_t)saved[REG_RBP]};
#else
    (void)context;
    return (struct native_registers){0};
#endif
}

struct stack_memory {
    struct span readable;
    struct peek peek;
};

/* 0 if it cannot be read. */
static uintptr_t stack_word(struct stack_memory *memory, uintptr_t address)
{
    if (span_holds(memory->readable, address) && span_holds(memory->readable, address + WORD - 1))
        return load(address);
    return peek_word(&memory->peek, address);
}

/* Follows any step, on any stack. The caller's ip is 0 if there is none. */
__attribute__((noinline)) static struct native_registers
follow_with_care(struct stack_memory *memory, uintptr_t sp, uintptr_t fp, struct step step)
{
    ucontext_t context;
    if (step.kind == STEP_SIGNAL &&
        peek_copy(&memory->peek, sp, &context, offsetof(ucontext_t, uc_sigmask)))
        return native_registers_at_signal(&context);
    if (step.kind == STEP_SIGNAL || step.kind == STEP_END)
        return (struct native_registers){0};

    uintptr_t caller_sp = (step.kind == STEP_FROM_SP ? sp : fp) + (uintptr_t)step.sp_offset;
    if (step.kind == STEP_REALIGNED)
        caller_sp = stack_word(memory, caller_sp);
    if (caller_sp <= sp)
        return (struct native_registers){0};
    uintptr_t fp_at = (step.kind == STEP_REALIGNED ? fp : caller_sp) + (uintptr_t)step.fp_offset;
    return (struct native_registers){.ip = stack_word(memory, caller_sp - WORD),
                                     .sp = caller_sp,
                                     .fp = step.saves_fp ? stack_word(memory, fp_at) : fp};
}

/* Memory from sp up to this can be read directly. */
static uintptr_t direct_limit(const struct stack_memory *memory, uintptr_t sp)
{
    return span_holds(memory->readable, sp) ? memory->readable.end : 0;
}

/* The usual case: a plain frame on the thread's own stack. False, and no change, for any other. */
static inline bool follow_quickly(struct native_registers *frame, struct step step, uintptr_t limit)
{
    uintptr_t sp = (step.kind == STEP_FROM_SP ? frame->sp : frame->fp) + (uintptr_t)step.sp_offset;
    uintptr_t fp_at = sp + (uintptr_t)step.fp_offset;
    if (__builtin_expect(step.kind > STEP_FROM_FP || fp_at < frame->sp || fp_at >= sp || sp > limit,
                         0))
        return false;
    uintptr_t saved_fp = load(fp_at); /* in any case, to spare a branch that is hard to predict */
    *frame = (struct native_registers){load(sp - WORD), sp, step.saves_fp ? saved_fp : frame->fp};
    return true;
}

static void walk(struct native_stack *stack, struct native_registers frame,
                 struct stack_memory *memory)
{
    uintptr_t limit = direct_limit(memory, frame.sp);
    uintptr_t *out = stack->addresses;
    uint64_t key = 0;
    bool in_autograd = false;
    for (struct known_step *known = steps;
         out < stack->addresses + MAX_NATIVE_DEPTH && (known = step_at(frame.ip, known));) {
        struct step step = known->step;
        *out++ = frame.ip;
        key = raw_key_add(key, frame.ip);
        in_autograd |= step.in_autograd;
        if (!follow_quickly(&frame, step, limit)) {
            frame = follow_with_care(memory, frame.sp, frame.fp, known->step);
            limit = direct_limit(memory, frame.sp);
        }
    }
    stack->key = key;
    stack->depth = (size_t)(out - stack->addresses);
    stack->in_autograd = in_autograd;
}

void native_walk(struct native_stack *stack, struct native_registers from, struct span readable)
{
    struct stack_memory memory = {.readable = readable};
    if (!can_unwind)
        from.ip = 0;
    uint64_t walked_in;
    do {
        walked_in = epoch;
        walk(stack, from, &memory);
    } while (walked_in != epoch);
    stack->key = hash_mix(hash_mix(0, stack->key), walked_in);
    if (memory.peek.cache)
        peek_deinit(&memory.peek);
}

void native_walk_interrupted(struct native_stack *stack, struct native_registers from)
{
    /* After a call through a bad pointer there is no frame yet, only the return address. */
    CLEANUP(peek_deinit) struct peek peek = {0};
    peek_byte(&peek, from.ip - 1);
    if (peek.failed) {
        from.ip = peek_word(&peek, from.sp);
        from.sp += WORD;
    }
    native_walk(stack, from, (struct span){0});
}

int native_autograd_task(void)
{
    return autograd_task();
}
