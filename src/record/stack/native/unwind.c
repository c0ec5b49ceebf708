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

_Atomic uint64_t native_epoch;

static bool can_unwind;

void native_start(void)
{
    can_unwind = rule_start();
}

static void forget_rules(void)
{
    native_epoch++;
    for (size_t i = 1; i <= rule_count; i++)
        atomic_store_explicit(&rules[i].ip, 0, memory_order_release);
    for (size_t i = 0; i < INDEX_SIZE; i++)
        atomic_store_explicit(&rule_index[i], 0, memory_order_release);
    rule_count = 0;
    native_epoch++;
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
    HOLD(&stack_lock);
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
    HOLD(&stack_lock);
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

/* A walk in progress. */
struct unwinding {
    struct native_stack *stack;
    struct address_range readable;
    struct safe_reader reader;
    struct native_registers frame;
};

/* Notes each word that is read, since the same words in the same places mean the same walk. */
static uintptr_t stack_word(struct unwinding *walk, uintptr_t address)
{
    struct native_stack *stack = walk->stack;
    bool direct =
        range_holds(walk->readable, address) && range_holds(walk->readable, address + WORD - 1);
    uintptr_t slot = (address - walk->readable.start) / WORD;
    if (direct && address % WORD == 0 && slot <= UINT16_MAX && stack->slot_count < MAX_STACK_SLOTS)
        stack->slots[stack->slot_count++] = (uint16_t)slot;
    else
        stack->has_all_slots = false;
    return direct ? load(address) : safe_read_word(&walk->reader, address);
}

/* Most code keeps other things in fp, so a saved one is read only when a rule needs it. */
static uintptr_t frame_pointer(struct unwinding *walk)
{
    if (walk->frame.fp_at)
        walk->frame.fp = stack_word(walk, walk->frame.fp_at);
    walk->frame.fp_at = 0;
    return walk->frame.fp;
}

/* The caller's ip is 0 if there is none. */
static struct native_registers follow(struct unwinding *walk, struct unwind_rule rule)
{
    uintptr_t sp = walk->frame.sp;
    if (rule.kind == RULE_SIGNAL) {
        ucontext_t context;
        walk->stack->has_all_slots = false;
        if (safe_copy(&walk->reader, sp, &context, offsetof(ucontext_t, uc_sigmask)))
            return native_registers_at_signal(&context);
    }
    if (rule.kind == RULE_SIGNAL || rule.kind == RULE_END)
        return (struct native_registers){0};

    uintptr_t base = rule.kind == RULE_FROM_SP ? sp : frame_pointer(walk);
    struct native_registers caller = walk->frame;
    caller.sp = base + (uintptr_t)rule.sp_offset;
    if (rule.kind == RULE_REALIGNED)
        caller.sp = stack_word(walk, caller.sp);
    if (caller.sp <= sp)
        return (struct native_registers){0};
    caller.ip = stack_word(walk, caller.sp - WORD);
    if (rule.saves_fp)
        caller.fp_at = (rule.kind == RULE_REALIGNED ? base : caller.sp) + (uintptr_t)rule.fp_offset;
    return caller;
}

static void unwind(struct unwinding *walk)
{
    struct native_stack *stack = walk->stack;
    stack->key = stack->depth = stack->slot_count = 0;
    stack->in_worker_loop = false;
    stack->has_all_slots = true;
    for (struct known_rule *known = rules;
         stack->depth < MAX_NATIVE_DEPTH && (known = rule_at(walk->frame.ip, known));) {
        struct unwind_rule rule = known->rule;
        stack->addresses[stack->depth++] = walk->frame.ip;
        stack->key = raw_key_add(stack->key, walk->frame.ip);
        stack->in_worker_loop |= rule.in_worker_loop;
        walk->frame = follow(walk, rule);
    }
}

void native_walk(struct native_stack *stack, struct native_registers from,
                 struct address_range readable)
{
    struct unwinding walk = {.stack = stack, .readable = readable};
    if (!can_unwind)
        from.ip = 0;
    do {
        stack->epoch = native_epoch;
        walk.frame = from;
        unwind(&walk);
    } while (stack->epoch != native_epoch);
    stack->key = hash_mix(hash_mix(0, stack->key), stack->epoch);
    safe_reader_deinit(&walk.reader);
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
