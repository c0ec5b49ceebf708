/* The code behind kernel names: the general test kernel, some that use data, and others' own. */
#include "capsule/scan.h"
#include "context.h"
#include "memory.h"
#include "module.h"
#include "record/nan/check_code.h"
#include "support/map.h"

#include <math.h>
#include <stdatomic.h>
#include <stdio.h>

enum {
    RESERVED_SHARED = 1024,
    DEEP_STACK = 16384,
};

struct replay_arguments {
    _Atomic uint32_t *counter;
    _Atomic uint8_t *flags;
    uint32_t count;
};

CUfunction starting_function;
static struct list defined_kernels;

static struct fake_outcome run_general(const void *bytes, CUcontext context)
{
    const struct fake_arguments *arguments = bytes;
    struct fake_outcome outcome = {.error = fake_check_access(context, arguments->data),
                                   .is_write = true,
                                   .seems_to_finish = arguments->error & FAKE_LAST_STORE};
    if (arguments->error & FAKE_IN_SHARED)
        return (struct fake_outcome){.error = CUDA_ERROR_ILLEGAL_ADDRESS,
                                     .address = RESERVED_SHARED + (uint64_t)arguments->microseconds,
                                     .is_in_shared = true};
    if (outcome.error) {
        outcome.address = (uintptr_t)arguments->data;
    } else {
        outcome.error = arguments->error & ~FAKE_LAST_STORE;
        if (outcome.error == CUDA_ERROR_MISALIGNED_ADDRESS)
            outcome.address = (uintptr_t)arguments->data + 1;
        if (memory_on_host((CUdeviceptr)arguments->data))
            ++*arguments->data;
    }
    if (arguments->microseconds < 0)
        outcome.gate = -arguments->microseconds;
    else
        outcome.duration_ns = arguments->microseconds * NS_PER_US;
    return outcome;
}

/* NULL, with the error set, if the GPU cannot reach it. */
static int64_t *long_at(const void *address, CUcontext context, struct fake_outcome *outcome)
{
    size_t size = sizeof(int64_t);
    outcome->error = fake_check_access(context, address);
    outcome->address = outcome->error ? (uintptr_t)address : 0;
    return outcome->error ? NULL : (int64_t *)memory_bytes((CUdeviceptr)address, &size);
}

static struct fake_outcome run_look_up(const void *bytes, CUcontext context)
{
    const struct fake_data_arguments *arguments = bytes;
    struct fake_outcome outcome = {.duration_ns = NS_PER_US};
    const int64_t *index;
    for (int i = 0;
         i < arguments->count && (index = long_at(arguments->data + i, context, &outcome)); i++) {
        if (*index >= 0 && *index < arguments->number)
            continue;
        char message[200];
        snprintf(
            message, sizeof(message),
            "table.cu:9: void look_up(const long *, int, int): block: [0,0,0], thread: [%d,0,0] "
            "Assertion `index < size` failed.\n",
            i);
        context_set_assert_message(message);
        outcome.error = CUDA_ERROR_ASSERT;
        break;
    }
    return outcome;
}

static struct fake_outcome run_bounded(const void *bytes, CUcontext context)
{
    struct fake_data_arguments arguments = *(const struct fake_data_arguments *)bytes;
    struct fake_outcome outcome;
    arguments.number = (int)*long_at((void *)module_variable(starting_function), context, &outcome);
    return run_look_up(&arguments, context);
}

static struct fake_outcome run_deep(const void *bytes, CUcontext context)
{
    return context->stack_limit < DEEP_STACK
               ? (struct fake_outcome){.error = CUDA_ERROR_ILLEGAL_ADDRESS}
               : run_general(bytes, context);
}

static struct fake_outcome run_set_all(const void *bytes, CUcontext context)
{
    const struct fake_data_arguments *arguments = bytes;
    struct fake_outcome outcome = {.duration_ns = NS_PER_US};
    int64_t *element;
    for (int i = 0;
         i < arguments->count && (element = long_at(arguments->data + i, context, &outcome)); i++)
        *element = arguments->number;
    return outcome;
}

static struct fake_outcome run_follow(const void *bytes, CUcontext context)
{
    const struct fake_data_arguments *arguments = bytes;
    struct fake_outcome outcome = {.duration_ns = NS_PER_US};
    const int64_t *link = long_at(arguments->data, context, &outcome);
    for (int i = 0; link && i < arguments->count; i++)
        link = long_at((const void *)*link, context, &outcome);
    return outcome;
}

static void check_marker_memory(const void *address)
{
    if (!memory_is_known((CUdeviceptr)address) || !memory_on_host((CUdeviceptr)address))
        misuse("a marker wrote outside pinned memory");
}

static struct fake_outcome run_mark_node(const void *bytes, CUcontext context)
{
    _Atomic uint8_t *flag = *(_Atomic uint8_t *const *)bytes;
    check_marker_memory((void *)flag);
    *flag = 1;
    return (struct fake_outcome){.duration_ns = NS_PER_US};
}

static struct fake_outcome run_mark_replay(const void *bytes, CUcontext context)
{
    const struct replay_arguments *arguments = bytes;
    check_marker_memory((void *)arguments->counter);
    ++*arguments->counter;
    for (uint32_t i = 0; i < arguments->count; i++) {
        check_marker_memory((void *)&arguments->flags[i]);
        arguments->flags[i] = 0;
    }
    ++*arguments->counter;
    return (struct fake_outcome){.duration_ns = NS_PER_US};
}

static bool holds_nan(const struct checked_tensor *tensor, CUcontext context)
{
    size_t size = tensor->bytes;
    const uint8_t *bytes = fake_check_access(context, (void *)tensor->address)
                               ? NULL
                               : memory_bytes(tensor->address, &size);
    if (!bytes || tensor->exponents != 0x7f8000007f800000)
        misuse("the NaN check was given memory that is no float32 tensor");
    for (size_t at = 0; at < size; at += sizeof(float)) {
        float value;
        memcpy(&value, bytes + at, sizeof(value));
        if (isnan(value) || value == INFINITY || (isinf(value) && !tensor->spares))
            return true;
    }
    return false;
}

static void give_result(const struct nan_check *check, size_t index, bool found)
{
    size_t size = sizeof(uint32_t);
    uint32_t base = check->base_at ? *(uint32_t *)memory_bytes(check->base_at, &size) : 0;
    uint32_t position = check->tensors[index].position + base;
    _Atomic uint8_t *result = (void *)(check->results + position % CHECK_POSITIONS);
    check_marker_memory((void *)result);
    *result = (uint8_t)(position >> CHECK_POSITION_BITS << CHECK_LAP_SHIFT |
                        (found ? CHECK_FOUND : 0) | CHECK_DONE);
}

static struct fake_outcome run_check(const void *bytes, CUcontext context)
{
    const struct nan_check *check = bytes;
    for (size_t i = 0; i < check->always; i++) {
        bool found = holds_nan(&check->tensors[i], context);
        for (size_t other = check->always; found && other < check->count; other++)
            give_result(check, other, holds_nan(&check->tensors[other], context));
        give_result(check, i, found);
    }
    return (struct fake_outcome){.duration_ns = NS_PER_US};
}

static uint64_t element_hash(uint64_t bits, uint64_t position)
{
    return hash_mix(hash_mix(0, position), bits);
}

static struct fake_outcome run_scan(const void *bytes, CUcontext context)
{
    const struct scan *scan = bytes;
    size_t size = scan->pattern.size, room = sizeof(struct digest);
    struct digest *digest = (struct digest *)memory_bytes(scan->digests, &room);
    if (scan->address % size)
        return (struct fake_outcome){.error = CUDA_ERROR_MISALIGNED_ADDRESS};
    for (uint64_t i = 0; i < scan->count;) {
        room = (scan->count - i) * size;
        uint8_t *element = memory_bytes(scan->address + i * size, &room);
        if (!element)
            return (struct fake_outcome){.error = CUDA_ERROR_ILLEGAL_ADDRESS};
        for (uint8_t *end = element + room; element < end; element += size, i++) {
            uint64_t bits = 0;
            memcpy(&bits, element, size);
            digest->hash += element_hash(bits, i);
            if (pattern_matches(scan->pattern, bits)) {
                digest->hits++;
                bits = scan->stand_in.first + i % SCAN_VARIETY * scan->stand_in.step;
                memcpy(element, &bits, scan->replaces ? size : 0);
            }
            digest->replaced_hash += element_hash(bits, i);
        }
    }
    return (struct fake_outcome){.duration_ns = NS_PER_US};
}

static struct fake_outcome run_doctors_fault(const void *bytes, CUcontext context)
{
    **(_Atomic uint32_t *const *)bytes = 1;
    return (struct fake_outcome){.error = CUDA_ERROR_ASSERT};
}

static const struct fake_kernel general_kernel = {NULL, run_general, {{0, 8}, {8, 4}, {12, 4}}};
static const struct fake_kernel built_in_kernels[] = {
    {"_Z7look_upPKlii", run_look_up, {{0, 8}, {8, 4}, {12, 4}}},
    {"_Z7set_allPlii", run_set_all, {{0, 8}, {8, 4}, {12, 4}}},
    {"_Z6followPPvii", run_follow, {{0, 8}, {8, 4}, {12, 4}}},
    {"_Z7boundedPKlii", run_bounded, {{0, 8}, {8, 4}, {12, 4}}},
    {"_Z4deepPiii", run_deep, {{0, 8}, {8, 4}, {12, 4}}},
    {"gtrace_mark_node", run_mark_node, {{0, 8}}},
    {"gtrace_mark_replay", run_mark_replay, {{0, 8}, {8, 8}, {16, 4}}},
    {CHECK_KERNEL, run_check, {{0, sizeof(struct nan_check)}}},
    {SCAN_KERNEL, run_scan, {{0, sizeof(struct scan)}}},
    {"gtrace_fail", run_doctors_fault, {{0, 8}, {8, 4}}},
};

void fake_define_kernel(const struct fake_kernel *kernel)
{
    driver_lock();
    list_add(&defined_kernels, (void *)kernel);
    driver_unlock();
}

const struct fake_kernel *kernel_named(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(built_in_kernels); i++) {
        if (strcmp(built_in_kernels[i].name, name) == 0)
            return &built_in_kernels[i];
    }
    list_for_each(struct fake_kernel, kernel, &defined_kernels) {
        if (strcmp(kernel->name, name) == 0)
            return kernel;
    }
    const struct fake_kernel *computing = operator_named(name);
    return computing ? computing : &general_kernel;
}

size_t kernel_parameter_count(const struct fake_kernel *kernel)
{
    size_t count = 0;
    while (count < FAKE_MAX_PARAMETERS && kernel->parameters[count].size)
        count++;
    return count;
}
