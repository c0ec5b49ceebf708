/* Tells a caching allocator's pools from memory that the program asked for. Thread-safe. */
#ifndef GTRACE_ANALYZE_COMMON_POOLS_H
#define GTRACE_ANALYZE_COMMON_POOLS_H

#include "trace/model.h"

/* In place of a driver call's name, where the allocator itself refused. */
#define PYTORCH_ALLOCATOR "PyTorch's allocator"

enum pool {
    POOL_NONE,
    POOL_PYTORCH,
    POOL_XLA,
    POOL_TENSORFLOW,
    POOL_CUPY,
};

/* Whose pool an allocation with this signature and size is. */
enum pool pool_of(const struct trace_dictionary *dictionary, uint32_t signature, uint64_t size);

/* "PyTorch", or NULL for none. */
const char *pool_owner(enum pool pool);

#endif
