/* Kernels, interned by name and counted by reference. Thread-safe. */
#ifndef GTRACE_RECORD_STATE_KERNEL_H
#define GTRACE_RECORD_STATE_KERNEL_H

#include "trace/model.h"

#include <cuda.h>
#include <stdatomic.h>

/* The names of gtrace's own kernels start with this. */
#define OWN_KERNEL_PREFIX "gtrace_mark"

/* The driver's limit on a kernel's parameters. */
enum {
    MAX_ARGUMENT_BYTES = 32768
};

struct kernel {
    uint32_t argument_bytes;
    uint32_t parameter_count;
    struct trace_parameter *parameters;
    bool collective;
    uint32_t code; /* the number of its cubin; 0 unless the program loaded that as a module */
    uint64_t id;   /* a hash of the name, the parameters and the code */
    uint64_t name_hash;
    char *name; /* mangled */
    atomic_uint references;
    atomic_bool launched;
    atomic_uint_fast64_t shapes_seen[4]; /* a Bloom filter */
};

/*
 * The kernel behind a CUfunction or CUkernel, with a reference for the caller. The name may be
 * NULL, and is then asked of the driver. NULL when memory runs out.
 */
struct kernel *kernel_for_function(CUfunction function, const char *name);

/* The program was given a CUkernel of this library. */
void kernel_note_library(CUkernel handle, CUlibrary library);
void kernel_forget_library(CUlibrary library);

/* NULL unless the handle is known to be a CUkernel. */
CUlibrary kernel_library(CUfunction handle);

/* A kernel that is known only by name, with a reference for the caller. Makes no CUDA call. */
struct kernel *kernel_for_name(const char *name);

/* Both take NULL. */
struct kernel *kernel_retain(struct kernel *kernel);
void kernel_release(struct kernel *kernel);

/*
 * Packs a launch's parameters, given in either of the driver's two ways, into argument_bytes bytes.
 * False if they are missing.
 */
bool kernel_pack_arguments(const struct kernel *kernel, void **parameters, void **extra,
                           uint8_t *packed);

/* Unloading code frees function handles for reuse. The epoch then changes. */
void kernel_forget_functions(void);
extern _Atomic uint64_t kernel_epoch;

/* Notes a launch, and gives what was new about it: enum gtrace_novelty. */
uint32_t kernel_note_launch(struct kernel *kernel, const uint32_t grid[3], const uint32_t block[3]);

#endif
