#include "record/state/kernel.h"

#include "record/cuda/cubin.h"
#include "record/cuda/driver.h"
#include "record/host/settings.h"
#include "support/map.h"

#include "record/host/locks.h"
#include "record/host/mode.h"

#include <stdlib.h>
#include <string.h>

#define UNNAMED "(unnamed kernel)"

typedef ARRAY(struct trace_parameter) parameter_list;

static struct mutex interned_lock = MUTEX_INIT(RANK_LEAF);
static struct map interned; /* by id; holds no reference */

static struct rwlock functions_lock = RWLOCK_INIT(RANK_FUNCTIONS);
static struct map functions; /* by handle; holds a reference */
static struct map libraries; /* by CUkernel */

_Atomic uint64_t kernel_epoch;

struct kernel *kernel_retain(struct kernel *kernel)
{
    if (kernel)
        atomic_fetch_add_explicit(&kernel->references, 1, memory_order_relaxed);
    return kernel;
}

void kernel_release(struct kernel *kernel)
{
    if (!kernel)
        return;
    unsigned references = atomic_load(&kernel->references);
    while (references > 1) {
        if (atomic_compare_exchange_weak(&kernel->references, &references, references - 1))
            return;
    }
    /* The last reference goes under the lock, so that intern() cannot revive a freed kernel. */
    HOLD(&interned_lock);
    if (atomic_fetch_sub(&kernel->references, 1) == 1) {
        map_remove(&interned, kernel->id);
        free(kernel);
    }
}

static struct kernel *create(const char *name, const parameter_list *parameters)
{
    size_t parameter_bytes = parameters->count * sizeof(*parameters->items);
    size_t name_bytes = strlen(name) + 1;
    struct kernel *kernel = calloc(1, sizeof(*kernel) + parameter_bytes + name_bytes);
    if (!kernel)
        return NULL;
    kernel->parameters = (struct trace_parameter *)(kernel + 1);
    kernel->name = memcpy((char *)(kernel + 1) + parameter_bytes, name, name_bytes);
    kernel->collective = strstr(name, "ncclDevKernel") || strstr(name, "ncclKernel") ||
                         strstr(name, "ncclSymk") || strstr(name, "ncclSymDevKernel");
    array_for_each(parameter, parameters) {
        kernel->parameters[kernel->parameter_count++] = *parameter;
        if (parameter->offset + parameter->size > kernel->argument_bytes)
            kernel->argument_bytes = parameter->offset + parameter->size;
    }
    return kernel;
}

static struct kernel *intern(const char *name, const parameter_list *parameters, uint32_t code)
{
    uint64_t name_hash = hash_bytes(0, name, strlen(name));
    uint64_t id = hash_bytes(name_hash + code, parameters->items,
                             parameters->count * sizeof(*parameters->items));
    HOLD(&interned_lock);
    struct kernel *kernel = map_get_pointer(&interned, id);
    if (!kernel) {
        kernel = create(name, parameters);
        if (!kernel || !map_put_pointer(&interned, id, kernel)) {
            free(kernel);
            return NULL;
        }
        kernel->id = id;
        kernel->code = code;
        kernel->name_hash = name_hash;
    }
    return kernel_retain(kernel);
}

struct kernel *kernel_for_name(const char *name)
{
    return intern(name, &(parameter_list){0}, 0);
}

void kernel_note_library(CUkernel handle, CUlibrary library)
{
    HOLD_FOR_WRITING(&functions_lock);
    map_put_pointer(&libraries, (uintptr_t)handle, library);
}

void kernel_forget_library(CUlibrary library)
{
    struct arena arena CLEANUP(arena_deinit) = {0};
    ARRAY(uint64_t) handles = {0};
    HOLD_FOR_WRITING(&functions_lock);
    map_for_each(entry, &libraries) {
        if (entry->pointer == library)
            array_append(&arena, &handles, entry->key);
    }
    array_for_each(handle, &handles)
        map_remove(&libraries, *handle);
}

CUlibrary kernel_library(CUfunction handle)
{
    HOLD_FOR_READING(&functions_lock);
    return map_get_pointer(&libraries, (uintptr_t)handle);
}

/* Any question about the kernel's parameters would load it too, but could not be sure to succeed.
 */
static void load_library(CUlibrary library)
{
    CUcontext context = NULL;
    CUmodule module;
    if (DRIVER(cuCtxGetCurrent, &context) == CUDA_SUCCESS && context)
        DRIVER(cuLibraryGetModule, &module, library);
}

/* The driver tells how many there are only by refusing one more, so the cubin says when to stop. */
static parameter_list ask_parameters(CUfunction function, bool is_kernel, uint32_t bytes,
                                     struct arena *arena)
{
    parameter_list parameters = {0};
    for (size_t offset = 0, size = 0; offset + size < bytes && !arena->failed;) {
        CUresult result =
            is_kernel
                ? DRIVER(cuKernelGetParamInfo, (CUkernel)function, parameters.count, &offset, &size)
                : DRIVER(cuFuncGetParamInfo, function, parameters.count, &offset, &size);
        if (result != CUDA_SUCCESS || offset + size > MAX_ARGUMENT_BYTES)
            break;
        array_append(arena, &parameters,
                     (struct trace_parameter){(uint32_t)offset, (uint32_t)size});
    }
    return parameters;
}

/*
 * The handle may be a CUkernel or a CUfunction, and each type's functions refuse the other. The
 * driver logs every refusal for the program to see, so no call here should fail.
 */
static struct kernel *ask_driver(CUfunction function, const char *name)
{
    if (!function || !mode_asks_driver())
        return kernel_for_name(name ? name : UNNAMED);
    CUlibrary library = kernel_library(function);
    CUmodule module = NULL;
    bool is_kernel = library || DRIVER(cuFuncGetModule, &module, function) != CUDA_SUCCESS;
    if (library)
        load_library(library);
    if (!name && (is_kernel ? DRIVER(cuKernelGetName, &name, (CUkernel)function)
                            : DRIVER(cuFuncGetName, &name, function)) != CUDA_SUCCESS)
        name = UNNAMED;

    uint32_t code = module ? cubin_of_module(module) : 0, bytes = MAX_ARGUMENT_BYTES;
    cubin_parameter_bytes(code, hash_text(0, name), &bytes);
    struct arena arena CLEANUP(arena_deinit) = {0};
    parameter_list parameters = ask_parameters(function, is_kernel, bytes, &arena);
    return arena.failed ? NULL : intern(name, &parameters, code);
}

static struct kernel *find_function(CUfunction function)
{
    HOLD_FOR_READING(&functions_lock);
    return kernel_retain(map_get_pointer(&functions, (uintptr_t)function));
}

struct kernel *kernel_for_function(CUfunction function, const char *name)
{
    struct kernel *kernel = find_function(function);
    if (kernel)
        return kernel;
    kernel = ask_driver(function, name);
    HOLD_FOR_WRITING(&functions_lock);
    if (kernel && !map_get(&functions, (uintptr_t)function) &&
        map_put_pointer(&functions, (uintptr_t)function, kernel))
        kernel_retain(kernel);
    return kernel;
}

void kernel_forget_functions(void)
{
    HOLD_FOR_WRITING(&functions_lock);
    map_for_each(entry, &functions)
        kernel_release(entry->pointer);
    map_deinit(&functions);
    kernel_epoch++;
}

static bool pack_buffer(const struct kernel *kernel, void **extra, uint8_t *packed)
{
    const void *buffer = NULL;
    const size_t *size = NULL;
    for (; extra[0] != CU_LAUNCH_PARAM_END; extra += 2) {
        if (extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER)
            buffer = extra[1];
        else if (extra[0] == CU_LAUNCH_PARAM_BUFFER_SIZE)
            size = extra[1];
        else
            return false;
    }
    if (!buffer || !size || *size < kernel->argument_bytes)
        return false;
    memcpy(packed, buffer, kernel->argument_bytes);
    return true;
}

HOT bool kernel_pack_arguments(const struct kernel *kernel, void **parameters, void **extra,
                               uint8_t *packed)
{
    if (!parameters)
        return extra && pack_buffer(kernel, extra, packed);
    uint32_t filled = 0;
    for (uint32_t i = 0; i < kernel->parameter_count; i++) {
        if (!parameters[i])
            return false;
        struct trace_parameter parameter = kernel->parameters[i];
        if (parameter.offset > filled)
            memset(packed + filled, 0, parameter.offset - filled);
        filled =
            parameter.offset + parameter.size > filled ? parameter.offset + parameter.size : filled;
        /* Most are one word, which the compiler moves without a call. */
        if (parameter.size == sizeof(uint64_t))
            memcpy(packed + parameter.offset, parameters[i], sizeof(uint64_t));
        else if (parameter.size == sizeof(uint32_t))
            memcpy(packed + parameter.offset, parameters[i], sizeof(uint32_t));
        else
            memcpy(packed + parameter.offset, parameters[i], parameter.size);
    }
    return true;
}

uint32_t kernel_note_launch(struct kernel *kernel, const uint32_t grid[3], const uint32_t block[3])
{
    uint64_t hash = 0;
    for (int i = 0; i < 3; i++)
        hash = hash_mix(hash, (uint64_t)grid[i] << 32 | block[i]);
    atomic_uint_fast64_t *word = &kernel->shapes_seen[hash % COUNT_OF(kernel->shapes_seen)];
    uint64_t bit = 1ULL << (hash >> 58);
    if (atomic_load_explicit(word, memory_order_relaxed) & bit)
        return 0;
    atomic_fetch_or(word, bit);
    return atomic_exchange(&kernel->launched, true) ? GTRACE_NEW_SHAPE : GTRACE_NEW_KERNEL;
}
