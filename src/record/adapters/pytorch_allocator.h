/* Follows the blocks of PyTorch's caching allocator, through the call that tells its profiler. */
#ifndef GTRACE_RECORD_ADAPTERS_PYTORCH_ALLOCATOR_H
#define GTRACE_RECORD_ADAPTERS_PYTORCH_ALLOCATOR_H

#include "record/host/adapter.h"

/* Starts to follow them, if this allocation was the allocator's. */
void pytorch_allocator_find(const struct site *site);

#endif
