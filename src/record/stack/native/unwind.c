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
    MAX_RULES = 1 << 15,
    INDEX_SIZE = 2 * MAX_RULES,
    WORD = sizeof(uintptr_t),
    LOWEST_CODE = 4096,
};

#define CODE_LIMIT ((uintptr_t)1 << 56)

struct known_rule {
    _Atomic uintptr_t ip;
    _Atomic struct unwind_rule rule;
};

/*
 * Written under the stack lock and read without it. Rules lie in the order in which they were
 * learned, so a frame's caller is usually next to it, in the same cache line. Entry 0 and the last
 * stay empty.
 */
static struct known_rule rules[MAX_RULES];
static _Atomic uint16_t rule_index[INDEX_SIZE];
static size_t rule_count;

/* Changes before and after the rules are forgotten. A walk that saw it change starts again. */
static _Atomic uint64_t epoch;

static bool can_unwind;

void native_start(void)
{
    can_unwind = rule_start();
}

static void forget_rules(void)
{
    epoch++;
    for (size_t i = 1; i <= rule_count; i++)
        atomic_store_explicit(&rules[i].ip, 0, memory_order_release);
    for (size_t i = 0; i < INDEX_SIZE; i++)
        atomic_store_explicit(&rule_index[i], 0, memory_order_release);
    rule_count = 0;
    epoch++;
}

static uint64_t update_modules(void)
{
    bool stale;
    uint64_t state = modules_update(&stale);
    if (stale)
        forget_rules();
    return state;
}

void native_update(void)
{
    HOLD_STACK_LOCK();
    loader_acknowledge(update_modules());
}

/* The address's entry, or NULL with the slot of the index where it would go. */
static inline struct known_rule *find_rule(uintptr_t ip, size_t *slot)
{
    for (*slot = raw_key_add(0, ip) % INDEX_SIZE;; *slot = (*slot + 1) % INDEX_SIZE) {
        uint16_t number = rule_index[*slot];
        if (!number)
            return NULL;
        if (rules[number].ip == ip)
            return &rules[number];
    }
}

__attribute__((noinline)) static struct known_rule *learn_rule(uintptr_t ip)
{
    HOLD_STACK_LOCK();
    update_modules(); /* an unload alone goes unnoticed until here, and its tables are gone */
    if (rule_count == MAX_RULES - 2)
        forget_rules();
    size_t slot;
    struct known_rule *known = find_rule(ip, &slot);
    if (known)
        return known;

    const struct module *module = module_at(ip - 1);
    struct unwind_rule rule = rule_learn(module, ip - 1);
    rule.in_worker_loop = range_holds(module->worker_loop, ip - 1);
    known = &rules[++rule_count];
    known->rule = rule;
    known->ip = ip;
    rule_index[slot] = (uint16_t)rule_count;
    return known;
}

/* NULL if the address cannot be code. */
static inline struct known_rule *rule_at(uintptr_t ip, struct known_rule *callee)
{
    if (callee[1].ip == ip)
        return ip ? &callee[1] : NULL;
    size_t slot;
    struct known_rule *known = find_rule(ip, &slot);
    return known || ip - LOWEST_CODE >= CODE_LIMIT ? known : learn_rule(ip);
}

/* The rule for generated code is a guess, and can land in a sanitizer's padding. */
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
    struct address_range readable;
    struct safe_reader reader;
};

/* 0 if it cannot be read. */
static uintptr_t stack_word(struct stack_memory *memory, uintptr_t address)
{
    if (range_holds(memory->readable, address) && range_holds(memory->readable, address + WORD - 1))
        return load(address);
    return safe_read_word(&memory->reader, address);
}

/* Follows any rule, on any stack. The caller's ip is 0 if there is none. */
__attribute__((noinline)) static struct native_registers
follow_with_care(struct stack_memory *memory, uintptr_t sp, uintptr_t fp, struct unwind_rule rule)
{
    ucontext_t context;
    if (rule.kind == RULE_SIGNAL &&
        safe_copy(&memory->reader, sp, &context, offsetof(ucontext_t, uc_sigmask)))
        return native_registers_at_signal(&context);
    if (rule.kind == RULE_SIGNAL || rule.kind == RULE_END)
        return (struct native_registers){0};

    uintptr_t caller_sp = (rule.kind == RULE_FROM_SP ? sp : fp) + (uintptr_t)rule.sp_offset;
    if (rule.kind == RULE_REALIGNED)
        caller_sp = stack_word(memory, caller_sp);
    if (caller_sp <= sp)
        return (struct native_registers){0};
    uintptr_t fp_at = (rule.kind == RULE_REALIGNED ? fp : caller_sp) + (uintptr_t)rule.fp_offset;
    return (struct native_registers){.ip = stack_word(memory, caller_sp - WORD),
                                     .sp = caller_sp,
                                     .fp = rule.saves_fp ? stack_word(memory, fp_at) : fp};
}

/* Memory from sp up to this can be read directly. */
static uintptr_t direct_limit(const struct stack_memory *memory, uintptr_t sp)
{
    return range_holds(memory->readable, sp) ? memory->readable.end : 0;
}

/* The usual case: a plain frame on the thread's own stack. False, and no change, for any other. */
static inline bool follow_quickly(struct native_registers *frame, struct unwind_rule rule,
                                  uintptr_t limit)
{
    uintptr_t sp = (rule.kind == RULE_FROM_SP ? frame->sp : frame->fp) + (uintptr_t)rule.sp_offset;
    uintptr_t fp_at = sp + (uintptr_t)rule.fp_offset;
    if (__builtin_expect(rule.kind > RULE_FROM_FP || fp_at < frame->sp || fp_at >= sp || sp > limit,
                         0))
        return false;
    uintptr_t saved_fp = load(fp_at); /* in any case, to spare a branch that is hard to predict */
    *frame = (struct native_registers){load(sp - WORD), sp, rule.saves_fp ? saved_fp : frame->fp};
    return true;
}

static void walk(struct native_stack *stack, struct native_registers frame,
                 struct stack_memory *memory)
{
    uintptr_t limit = direct_limit(memory, frame.sp);
    uintptr_t *out = stack->addresses;
    uint64_t key = 0;
    bool in_worker_loop = false;
    for (struct known_rule *known = rules;
         out < stack->addresses + MAX_NATIVE_DEPTH && (known = rule_at(frame.ip, known));) {
        struct unwind_rule rule = known->rule;
        *out++ = frame.ip;
        key = raw_key_add(key, frame.ip);
        in_worker_loop |= rule.in_worker_loop;
        if (!follow_quickly(&frame, rule, limit)) {
            frame = follow_with_care(memory, frame.sp, frame.fp, known->rule);
            limit = direct_limit(memory, frame.sp);
        }
    }
    stack->key = key;
    stack->depth = (size_t)(out - stack->addresses);
    stack->in_worker_loop = in_worker_loop;
}

void native_walk(struct native_stack *stack, struct native_registers from,
                 struct address_range readable)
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
    if (memory.reader.cache)
        safe_reader_deinit(&memory.reader);
}

void native_walk_interrupted(struct native_stack *stack, struct native_registers from)
{
    /* After a call through a bad pointer there is no frame yet, only the return address. */
    CLEANUP(safe_reader_deinit) struct safe_reader reader = {0};
    safe_read_byte(&reader, from.ip - 1);
    if (reader.failed) {
        from.ip = safe_read_word(&reader, from.sp);
        from.sp += WORD;
    }
    native_walk(stack, from, (struct address_range){0});
}
