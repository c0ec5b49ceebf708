/* The loaded GPU code, and what it says of its kernels. Thread-safe, and makes no CUDA call. */
#ifndef GTRACE_RECORD_CUDA_CUBIN_H
#define GTRACE_RECORD_CUDA_CUBIN_H

#include <gtrace/format.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/*
 * The driver usually keeps an image until it is unloaded, so it is not copied. Numbers are from 1.
 * An image that is not a well-formed cubin has no kernels.
 */
void cubin_loaded(uint32_t number, const void *image, size_t size);
void cubin_unloaded(uint32_t number);

/* A file in memory with a copy of the image, or -1 if that is gone or has changed. */
int cubin_to_file(uint32_t number);

/* A CUmodule's number, which is 0 unless it was set. */
void cubin_set_module(const void *module, uint32_t number);
uint32_t cubin_of_module(const void *module);

/* The one that holds the kernel of this name; 0 if none does, or several that differ. */
uint32_t cubin_of_name(uint64_t name_hash);

/*
 * Where the kernel's last parameter ends; false if no loaded cubin tells. With 0 for the number, it
 * is the most of any kernel with this name.
 */
bool cubin_parameter_bytes(uint32_t number, uint64_t name_hash, uint32_t *bytes);

/* By hash_bytes(0, ...) of the mangled name. */
enum gtrace_assertion cubin_assertion(uint64_t name_hash);

/* Whether it can launch kernels from the GPU. */
bool cubin_launches_kernels(uint64_t name_hash);

#endif
