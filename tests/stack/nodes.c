/*
 * A double of PyTorch's autograd nodes, linked with engine.c. They are laid out as in PyTorch 2.11,
 * or with INTRUSIVE as in 2.16.
 */
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>

#define SET_ACCUMULATOR "_ZN5torch8autograd4impl20set_grad_accumulatorERKN2at6TensorE"

struct counts {
#ifndef INTRUSIVE
    void *methods;
#endif
    _Atomic uint32_t strong, weak;
};

struct node {
    void *methods;
#ifdef INTRUSIVE
    struct counts counts;
#else
    struct node *self;
    struct counts *control_block;
#endif
    uint64_t sequence_number, topological_number, flags, thread;
#ifndef INTRUSIVE
    struct counts counts;
#endif
};

#pragma GCC visibility push(default)

uint64_t next_number(void) __asm__("_ZN2at15sequence_number17get_and_incrementEv");
uint64_t thread_number(void) __asm__("_ZN2at14RecordFunction15currentThreadIdEv");
void current_node(void **result) __asm__("_ZN5torch8autograd16get_current_nodeEv");
#ifdef INTRUSIVE
void set_accumulator(void) __asm__(SET_ACCUMULATOR
                                   "N3c1018weak_intrusive_ptrINS0_4NodeENS6_6detail34intrusive_"
                                   "target_default_null_typeIS8_EEEE");
#else
void set_accumulator(void) __asm__(SET_ACCUMULATOR "St8weak_ptrINS0_4NodeEE");
#endif

/* Makes so many nodes, and gives the last. It is never freed. */
struct node *nodes_make(int count);
uint32_t node_references(const struct node *node);

/* Sets the node that the engine's next passes run, which may be NULL. */
void node_select(struct node *node);

#pragma GCC visibility pop

static struct node *selected;

/* Weak, so that every compiler calls it through the library's own slot, as in libtorch. */
__attribute__((weak)) uint64_t next_number(void)
{
    static __thread uint64_t next;
    return next++;
}

uint64_t thread_number(void)
{
    static _Atomic uint64_t last;
    static __thread uint64_t own;
    return own ? own : (own = ++last);
}

void current_node(void **result)
{
    result[0] = selected;
#ifndef INTRUSIVE
    result[1] = selected ? &selected->counts : NULL;
#endif
    if (selected)
        selected->counts.strong++;
}

void set_accumulator(void)
{
}

struct node *nodes_make(int count)
{
    struct node *node = calloc(1, sizeof(*node));
    if (!node)
        abort();
    for (int i = 0; i < count; i++)
        node->sequence_number = next_number();
    node->thread = thread_number();
    node->counts.strong = node->counts.weak = 1;
    return node;
}

uint32_t node_references(const struct node *node)
{
    return node->counts.strong;
}

void node_select(struct node *node)
{
    selected = node;
}
