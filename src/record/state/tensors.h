/* The blocks that a framework's own allocator holds, and what it freed lately. Thread-safe. */
#ifndef GTRACE_RECORD_STATE_TENSORS_H
#define GTRACE_RECORD_STATE_TENSORS_H

#include "record/state/exporter.h"

/* Where the calling thread is. */
struct tensor_caller {
    struct thread_locals *self;
    uint64_t key;                                     /* of its stack; 0 when it has none */
    struct site *(*site)(struct thread_locals *self); /* for a key that is new; gives a reference */
};

/* As struct trace_layout, with no pointer to anything that is freed. All zeros is unknown. */
struct tensor_layout {
    uint64_t bytes;
    const struct tensor_type *type;
    uint32_t sizes[TRACE_MAX_DIMENSIONS];
    uint8_t order[TRACE_MAX_DIMENSIONS];
    uint8_t rank;
    bool is_permuted; /* or else the order is not set */
    bool lacks_shape;
};

struct tensor_type {
    const char *name;
    uint8_t size;
    enum gtrace_element element;
};

void tensors_add(uint64_t address, uint64_t size, uint32_t device,
                 const struct tensor_layout *layout, const struct tensor_caller *caller);
void tensors_free(uint64_t address, const struct tensor_caller *caller);

/* The type of the live tensor that starts here, if it is one element of this size. Else unknown. */
enum gtrace_element tensors_scalar_type(uint64_t address, uint64_t bytes);

/* A live tensor that some work was given. */
struct given_tensor {
    uint64_t address;
    uint64_t bytes;
    const struct tensor_type *type; /* may be NULL */
    uint32_t uses;                  /* by earlier work */
    uint32_t stamp;                 /* of the last of those */
    bool is_gradient;               /* its first use made gradients */
};

struct tensor_use {
    uint32_t stamp;
    bool makes_gradients;
};

/*
 * Finds the tensors that the words point into, each once, and counts this use. Gives how many, up
 * to `most`. Only for the NaN watch, since only then are tensors kept in order of address.
 */
size_t tensors_note_use(const void *words, size_t count, struct tensor_use use,
                        struct given_tensor *given, size_t most);

/* A stream capture has begun or ended. */
void tensors_note_capture(bool begun);

/* When the capture that is under way began, or 0. */
uint64_t tensors_capture_began_ns(void);

/* Remembers who holds what, now that an allocation has failed. */
void tensors_mark_refusal(void);

/* Adds those that are live, and the latest freed. */
void tensors_export(struct exporter *exporter, struct trace_incident *incident);

/* What has happened since the last census. */
enum tensor_news {
    TENSORS_UNCHANGED,
    TENSORS_CHANGED,
    TENSORS_REFUSED,
};

enum tensor_news tensors_news(void);

/* It is left empty if there has never been a tensor. */
void tensors_take_census(struct exporter *exporter, struct trace_census *census,
                         struct arena *arena);

#endif
