/* One traced call or measurement, as the recorder holds it. */
#ifndef GTRACE_RECORD_STATE_OPERATION_H
#define GTRACE_RECORD_STATE_OPERATION_H

#include "trace/model.h"

enum {
    THREAD_NAME_SIZE = 16
};

/* The part that repeats, which becomes a struct trace_signature. */
struct operation_shape {
    const char *call; /* static */
    uint32_t tid;
    char thread_name[THREAD_NAME_SIZE];
    uint32_t stream; /* its number, or 0 */
    uint32_t context;
    uint32_t grid[3];
    uint32_t block[3];
    uint32_t shared_bytes;
    uint16_t registers;
    uint16_t occupancy;
    uint32_t device;
    uint32_t flags;
    uint8_t kind;
    uint8_t subject;
    uint8_t memory;
    uint8_t stream_flags;
};

/* Whoever keeps a copy holds references to its site and kernel: see operation_retain(). */
struct operation {
    struct operation_shape shape;
    struct site *site;
    struct kernel *kernel;
    uint64_t id;
    uint64_t entered_ns;
    uint64_t returned_ns;
    uint64_t values[GTRACE_MAX_VALUES];
    uint64_t arguments_at; /* position in the argument ring */
    uint32_t argument_bytes;
    uint32_t novelty;
};

/* Thread-safe. Releasing clears the site and the kernel. */
void operation_retain(const struct operation *operation);
void operation_release(struct operation *operation);

void operation_set_dimensions(struct operation *operation, const uint32_t grid[3],
                              const uint32_t block[3], uint32_t shared_bytes);

#endif
