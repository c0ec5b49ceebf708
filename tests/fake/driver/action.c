#include "action.h"

#include "memory.h"
#include "module.h"

#include <stdatomic.h>

enum {
    MAX_THREADS_PER_BLOCK = 1024,
    MAX_SHARED_BYTES = 48 * 1024,
    BYTES_PER_NS = 10,
};

static atomic_bool open_gates[FAKE_GATE_COUNT];

void fake_open_gate(unsigned gate)
{
    open_gates[gate] = true;
}

static const uint8_t *packed_arguments(void **extra)
{
    for (; extra && *extra != CU_LAUNCH_PARAM_END; extra += 2) {
        if (*extra == CU_LAUNCH_PARAM_BUFFER_POINTER)
            return extra[1];
    }
    return NULL;
}

static CUresult copy_arguments(struct action *action, const CUDA_KERNEL_NODE_PARAMS *launch)
{
    const struct fake_kernel *kernel = action->function->kernel;
    const uint8_t *packed = packed_arguments(launch->extra);
    for (size_t i = 0; i < kernel_parameter_count(kernel); i++) {
        REQUIRE(packed || launch->kernelParams, CUDA_ERROR_INVALID_VALUE);
        size_t offset = kernel->parameters[i].offset;
        const void *argument = packed ? packed + offset : launch->kernelParams[i];
        if (offset + kernel->parameters[i].size <= sizeof(action->arguments))
            memcpy(action->arguments + offset, argument, kernel->parameters[i].size);
    }
    return CUDA_SUCCESS;
}

CUresult action_for_kernel(struct action *action, const CUDA_KERNEL_NODE_PARAMS *launch)
{
    *action = (struct action){
        .kind = ACTION_KERNEL,
        .function = launch->func ? launch->func : (CUfunction)launch->kern,
        .grid = {launch->gridDimX, launch->gridDimY, launch->gridDimZ},
        .block = {launch->blockDimX, launch->blockDimY, launch->blockDimZ},
        .shared_bytes = launch->sharedMemBytes,
    };
    uint64_t threads = (uint64_t)launch->blockDimX * launch->blockDimY * launch->blockDimZ;
    REQUIRE(action->function && action->function->kernel, CUDA_ERROR_INVALID_HANDLE);
    REQUIRE(launch->gridDimX && launch->gridDimY && launch->gridDimZ,
            explained(CUDA_ERROR_INVALID_VALUE, "A grid dimension is zero"));
    REQUIRE(threads && threads <= MAX_THREADS_PER_BLOCK, CUDA_ERROR_INVALID_VALUE);
    REQUIRE(launch->sharedMemBytes <= MAX_SHARED_BYTES, CUDA_ERROR_INVALID_VALUE);
    return copy_arguments(action, launch);
}

struct action action_for_copy(const CUDA_MEMCPY3D *copy)
{
    bool to_host = copy->dstMemoryType == CU_MEMORYTYPE_HOST;
    bool from_host = copy->srcMemoryType == CU_MEMORYTYPE_HOST;
    return (struct action){
        .kind = ACTION_COPY,
        .destination = to_host ? (CUdeviceptr)copy->dstHost : copy->dstDevice,
        .source = from_host ? (CUdeviceptr)copy->srcHost : copy->srcDevice,
        .bytes = copy->WidthInBytes * copy->Height * copy->Depth,
    };
}

struct action action_for_memset(const CUDA_MEMSET_NODE_PARAMS *fill)
{
    return (struct action){
        .kind = ACTION_MEMSET,
        .destination = fill->dst,
        .bytes = fill->width * fill->height * fill->elementSize,
        .value = fill->elementSize == 1 ? (fill->value & 0xff) * 0x01010101 : fill->value,
    };
}

static struct fake_outcome transfer(const struct action *action)
{
    struct fake_outcome outcome = {.duration_ns = NS_PER_US + action->bytes / BYTES_PER_NS};
    if (memory_is_unmapped(action->destination) || memory_is_unmapped(action->source)) {
        outcome.error = CUDA_ERROR_ILLEGAL_ADDRESS;
        return outcome;
    }
    for (size_t done = 0, size; done < action->bytes; done += size) {
        size = action->bytes - done;
        uint8_t *to = memory_bytes(action->destination + done, &size);
        const uint8_t *from = action->source ? memory_bytes(action->source + done, &size) : NULL;
        if (to && from)
            memmove(to, from, size);
        else if (to && !action->value)
            memset(to, 0, size);
        for (size_t i = 0; to && !from && action->value && i < size; i++)
            to[i] = (uint8_t)(action->value >> 8 * ((done + i) % 4));
    }
    return outcome;
}

static struct fake_outcome write_value(const struct action *action, CUcontext context)
{
    CUresult error = fake_check_access(context, (void *)action->destination);
    size_t size = sizeof(uint32_t);
    _Atomic uint32_t *word = (void *)memory_bytes(action->destination, &size);
    if (word && !error)
        *word = action->value;
    return (struct fake_outcome){.error = error};
}

struct fake_outcome action_start(const struct action *action, CUcontext context)
{
    switch (action->kind) {
    case ACTION_KERNEL:
        fake_counts.kernels_run++;
        starting_function = action->function;
        return action->function->kernel->run(action->arguments, context);
    case ACTION_COPY:
    case ACTION_MEMSET:
        return transfer(action);
    case ACTION_WRITE_VALUE:
        fake_counts.values_written++;
        return write_value(action, context);
    case ACTION_FREE:
        memory_free_if_pooled(action->destination);
        return (struct fake_outcome){0};
    default:
        return (struct fake_outcome){0};
    }
}

bool action_is_waiting(const struct action *action, const struct fake_outcome *outcome)
{
    if (action->kind != ACTION_WAIT_VALUE)
        return outcome->gate && !open_gates[outcome->gate];
    _Atomic uint32_t *word = memory_on_host(action->destination);
    return !word || *word < action->value;
}
