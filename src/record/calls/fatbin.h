/* What an image of GPU code was built for. Thread-safe, and makes no CUDA call. */
#ifndef GTRACE_RECORD_CALLS_FATBIN_H
#define GTRACE_RECORD_CALLS_FATBIN_H

#include "support/buffer.h"

/*
 * Appends a list such as "sm_75, compute_80" for a fat binary, nvcc's wrapper of one, or a cubin.
 * Appends nothing for anything else, or if the memory is gone.
 */
void fatbin_list_architectures(const void *image, struct buffer *list);

#endif
