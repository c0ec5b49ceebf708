#include "record/profile/refusal.h"

#include "support/compiler.h"

#include <stdio.h>

struct explanation {
    int result; /* a CUptiResult; older headers lack names for some */
    const char *reason;
    const char *remedy;
};

static const char use_another_gpu[] = "Use a GPU, or a mode of this one, that has counters.";

static const struct explanation explanations[] = {
    {8, "there is too little memory", "Leave some GPU and host memory free, and run again."},
    {14, "libcupti does not suit this driver, or another profiler is active",
     "Use a libcupti that is no newer than the driver, and one profiler at a time."},
    {15, "CUPTI could not start",
     "Use a libcupti that is no newer than the driver. `gtrace doctor` checks that, and the "
     "permission to read counters."},
    {26, "another program is using the GPU's counters",
     "Wait for the other profiler to end. If it is DCGM, an administrator can run "
     "`dcgmi profile --pause`."},
    {27, "this GPU or driver does not support it", use_another_gpu},
    {33, "this virtual GPU does not support it", use_another_gpu},
    {35, "this user may not read the GPU's counters",
     "An administrator can load the nvidia module with NVreg_RestrictProfilingToAdminUsers=0, or "
     "grant the job CAP_PERFMON (driver 565 or later) or CAP_SYS_ADMIN."},
    {36, "another profiler in this process has the counters", "Use one profiler at a time."},
    {39, "another profiler in this process has CUPTI", "Use one profiler at a time."},
    {40, "the hypervisor does not allow it",
     "An administrator can turn profiling on for this virtual GPU on its host."},
    {41, "the GPU is in confidential computing mode", use_another_gpu},
    {42, "this GPU has no counters", use_another_gpu},
    {43, "the GPU is in MIG mode", use_another_gpu},
    {44, "the GPU is in SLI mode", use_another_gpu},
    {45, "it is not supported under this WSL", use_another_gpu},
    {46, "libcupti does not know this GPU", "Name a newer libcupti in GTRACE_CUPTI."},
};

static const struct explanation unexplained = {
    .reason = "CUPTI refused",
    .remedy = "Run `gtrace doctor`. Counters need permission, libnvperf_host.so and "
              "libnvperf_target.so beside libcupti, and no other profiler on the GPU.",
};

bool refuse(struct refusal *refusal, const char *reason, const char *remedy)
{
    snprintf(refusal->reason, sizeof(refusal->reason), "%s", reason);
    refusal->remedy = remedy;
    refusal->result = 0;
    return false;
}

bool refuse_missing_function(struct refusal *refusal, const char *function)
{
    snprintf(refusal->reason, sizeof(refusal->reason), "this libcupti has no %s", function);
    refusal->remedy = "Use the libcupti of CUDA 12.6 or later.";
    refusal->result = 0;
    return false;
}

bool refuse_out_of_memory(struct refusal *refusal)
{
    return refuse(refusal, "there is too little memory", "Raise the job's memory limit.");
}

bool cupti_allowed(struct refusal *refusal, const char *function, int result)
{
    if (result == 0)
        return true;
    const struct explanation *explanation = &unexplained;
    for (size_t i = 0; i < COUNT_OF(explanations); i++)
        if (explanations[i].result == result)
            explanation = &explanations[i];
    snprintf(refusal->reason, sizeof(refusal->reason), "%s (CUPTI error %d from %s)",
             explanation->reason, result, function);
    refusal->remedy = explanation->remedy;
    refusal->result = result;
    return false;
}
