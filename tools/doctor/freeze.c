/* Makes kernels fail on purpose, to time how long a fault freezes the GPU before it shows. */
#include "doctor/driver.h"
#include "doctor/facts.h"

#include "trace/errors.h"

#include "support/clock.h"

#include <stdio.h>

enum {
    FAULT_KINDS = 3,
    TRIALS = 2 * FAULT_KINDS,
    HOST_ALLOC_DEVICEMAP = 2,
    EVENT_DISABLE_TIMING = 2,
    CUDA_NOT_READY = 600,
};

/* Sets the flag, and at once fails an assert, stores to an unmapped page, or traps. */
static const char code[] =
    ".version 6.0\n"
    ".target sm_50\n"
    ".address_size 64\n"
    ".extern .func __assertfail(.param .b64 message, .param .b64 file, .param .b32 line,\n"
    "                           .param .b64 function, .param .b64 char_size);\n"
    ".global .b8 text[7] = {103, 116, 114, 97, 99, 101, 0};\n"
    ".visible .entry gtrace_fail(.param .u64 flag_at, .param .u32 fault_kind) {\n"
    "  .reg .pred stores, traps;\n"
    "  .reg .b32 kind;\n"
    "  .reg .b64 flag, unmapped, name;\n"
    "  ld.param.u64 flag, [flag_at];\n"
    "  ld.param.u32 kind, [fault_kind];\n"
    "  setp.eq.u32 stores, kind, 1;\n"
    "  setp.eq.u32 traps, kind, 2;\n"
    "  mov.u64 unmapped, 2048;\n"
    "  cvta.global.u64 name, text;\n"
    "  st.volatile.global.u32 [flag], 1;\n"
    "  membar.sys;\n"
    "  @stores st.volatile.global.u32 [unmapped], 1;\n"
    "  @stores ret;\n"
    "  @traps trap;\n"
    "  call.uni __assertfail, (name, name, 1, name, 1);\n"
    "  ret;\n"
    "}\n";

struct freeze_trial {
    unsigned kind;
    bool measured;
    uint64_t freeze_ns;
};

static bool launch(void *cuda, unsigned kind, volatile uint32_t **flag, void **event)
{
    void *context, *module, *kernel;
    if (CUDA(cuInit, (unsigned), 0) ||
        CUDA(cuDevicePrimaryCtxRetain, (void **, int), &context, 0) ||
        CUDA(cuCtxSetCurrent, (void *), context) ||
        CUDA(cuModuleLoadData, (void **, const void *), &module, code) ||
        CUDA(cuModuleGetFunction, (void **, void *, const char *), &kernel, module,
             "gtrace_fail") ||
        CUDA(cuEventCreate, (void **, unsigned), event, EVENT_DISABLE_TIMING) ||
        CUDA(cuMemHostAlloc, (volatile uint32_t **, size_t, unsigned), flag, sizeof(**flag),
             HOST_ALLOC_DEVICEMAP))
        return false;
    **flag = 0;
    void *parameters[] = {flag, &kind};
    return !CUDA(cuLaunchKernel,
                 (void *, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,
                  void *, void **, void **),
                 kernel, 1, 1, 1, 1, 1, 1, 0, NULL, parameters, NULL);
}

/* From when the flag was seen to when the last good query began, so a delay only shortens it. */
static void run_trial(void *shared)
{
    struct freeze_trial *trial = shared;
    void *cuda = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_LOCAL), *event;
    int (*query)(void *) = cuda ? dlsym(cuda, "cuEventQuery") : NULL;
    volatile uint32_t *flag;
    if (!query || !launch(cuda, trial->kind, &flag, &event))
        return;
    int result = CUDA(cuEventRecord, (void *, void *), event, NULL);
    while (!result && !*flag)
        continue;
    uint64_t failed_ns = clock_read(CLOCK_MONOTONIC);
    for (result = result ? result : CUDA_NOT_READY; result == CUDA_NOT_READY;) {
        uint64_t began_ns = clock_read(CLOCK_MONOTONIC);
        result = query(event);
        if (result == CUDA_NOT_READY)
            trial->freeze_ns = began_ns - failed_ns;
    }
    trial->measured = error_info((uint32_t)result)->sticky;
}

void probe_freeze(struct freeze_facts *facts, uint64_t limit_ns)
{
    *facts = (struct freeze_facts){.shortest_ns = UINT64_MAX};
    for (; facts->trials < TRIALS; facts->trials++) {
        /* A fault ends its process's use of the GPU. */
        struct freeze_trial trial = {.kind = facts->trials % FAULT_KINDS};
        run_isolated(run_trial, &trial, sizeof(trial), limit_ns, facts->ending);
        if (!trial.measured && !facts->ending[0])
            snprintf(facts->ending, sizeof(facts->ending), "could not run its kernel");
        if (facts->ending[0])
            return;
        if (trial.freeze_ns < facts->shortest_ns)
            facts->shortest_ns = trial.freeze_ns;
    }
}
