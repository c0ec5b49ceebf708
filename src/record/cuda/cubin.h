/* Learns from loaded GPU code which kernels can assert. Thread-safe, and makes no CUDA call. */
#ifndef GTRACE_RECORD_CUDA_CUBIN_H
#define GTRACE_RECORD_CUDA_CUBIN_H

#include <gtrace/format.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* An image that is not a well-formed cubin is ignored. */
void cubin_scan(const void *image, size_t size);

/* By hash_bytes(0, ...) of the mangled name. */
enum gtrace_assertion cubin_assertion(uint64_t name_hash);

/* Whether it can launch kernels from the GPU. */
bool cubin_launches_kernels(uint64_t name_hash);

#endif
