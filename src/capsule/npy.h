/* A buffer as a NumPy file. */
#ifndef GTRACE_CAPSULE_NPY_H
#define GTRACE_CAPSULE_NPY_H

#include "trace/model.h"

/*
 * `bytes` holds `size` bytes from the start of the values. A whole tensor keeps its shape, and any
 * other buffer is flat. NumPy has no bfloat16, so that is widened. False, with errno set, on
 * failure.
 */
bool npy_write(int file, const struct trace_values *values, const uint8_t *bytes, uint64_t size);

#endif
