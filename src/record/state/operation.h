/* One traced call or measurement, as the recorder holds it. */
#ifndef GTRACE_RECORD_STATE_OPERATION_H
#define GTRACE_RECORD_STATE_OPERATION_H

#include "record/state/signature.h"

enum operation_state {
    OPERATION_RETURNED,
    OPERATION_IN_FLIGHT, /* only returned_ns and the state may still change */
    OPERATION_VOID,      /* it has a place in a ring, but none in the trace */
};

/* A launch's parameter bytes follow it in memory, or the first bytes of an upload. */
struct operation {
    struct signature *signature;
    uint64_t entered_ns;
    uint64_t returned_ns;
    TRACE_VALUES;
    uint16_t argument_bytes;
    uint8_t novelty;      /* enum gtrace_novelty */
    uint8_t state;        /* in a ring, use operation_state() and operation_end() */
    bool holds_signature; /* in a ring: it came with a reference */
};

_Static_assert(sizeof(struct operation) == 64, "a launch is one record of 64 bytes");

static inline uint8_t *operation_arguments(const struct operation *operation)
{
    return (uint8_t *)(operation + 1);
}

/* Pairs with operation_end(), so that returned_ns can be read afterwards. */
static inline enum operation_state operation_state(const struct operation *operation)
{
    return __atomic_load_n(&operation->state, __ATOMIC_ACQUIRE);
}

static inline void operation_end(struct operation *operation, enum operation_state state)
{
    __atomic_store_n(&operation->state, state, __ATOMIC_RELEASE);
}

/* Unique among the operations that exist at one time. */
static inline uint64_t operation_id(const struct operation *operation)
{
    return (uintptr_t)operation;
}

#endif
