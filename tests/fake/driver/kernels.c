/* The code behind kernel names: the general test kernel, gtrace's own, and a test's own. */
#include "memory.h"
#include "module.h"

#include <stdatomic.h>

struct replay_arguments {
    _Atomic uint32_t *counter;
    _Atomic uint8_t *flags;
    uint32_t count;
};

static struct list defined_kernels;

static struct fake_outcome run_general(const void *bytes, CUcontext context)
{
    const struct fake_arguments *arguments = bytes;
    struct fake_outcome outcome = {.error = fake_check_access(context, arguments->data)};
    if (!outcome.error) {
        outcome.error = arguments->error;
        if (memory_on_host((CUdeviceptr)arguments->data))
            ++*arguments->data;
    }
    if (arguments->microseconds < 0)
        outcome.gate = -arguments->microseconds;
    else
        outcome.duration_ns = arguments->microseconds * NS_PER_US;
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

static struct fake_outcome run_doctors_fault(const void *bytes, CUcontext context)
{
    **(_Atomic uint32_t *const *)bytes = 1;
    return (struct fake_outcome){.error = CUDA_ERROR_ASSERT};
}

static const struct fake_kernel general_kernel = {NULL, run_general, {{0, 8}, {8, 4}, {12, 4}}};
static const struct fake_kernel gtrace_kernels[] = {
    {"gtrace_mark_node", run_mark_node, {{0, 8}}},
    {"gtrace_mark_replay", run_mark_replay, {{0, 8}, {8, 8}, {16, 4}}},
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
    for (size_t i = 0; i < COUNT_OF(gtrace_kernels); i++) {
        if (strcmp(gtrace_kernels[i].name, name) == 0)
            return &gtrace_kernels[i];
    }
    list_for_each(struct fake_kernel, kernel, &defined_kernels) {
        if (strcmp(kernel->name, name) == 0)
            return kernel;
    }
    return &general_kernel;
}

size_t kernel_parameter_count(const struct fake_kernel *kernel)
{
    size_t count = 0;
    while (count < FAKE_MAX_PARAMETERS && kernel->parameters[count].size)
        count++;
    return count;
}
