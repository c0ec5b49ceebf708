#include "record/adapters/profiler_conflict.h"

#include "record/cupti/subscription.h"
#include "record/host/notice.h"
#include "record/state/exporter.h"

#include <stdlib.h>
#include <string.h>

/* PyTorch's synchronises the GPU as it stops, and JAX's counts the GPUs as it starts. */
static const struct rival {
    const char *file;
    const char *function;
    const char *name;
} rivals[] = {
    {"/torch/autograd/profiler.py", "__exit__", "torch.profiler"},
    {"/jax/_src/profiler.py", "start_trace", "JAX's profiler"},
};

static bool belongs_to(const struct trace_frame *frame, const struct rival *rival)
{
    return frame->file && frame->function && strstr(frame->function, rival->function) &&
           strstr(frame->file, rival->file);
}

void rivals_look_for(const struct trace_dictionary *new_entries)
{
    if (!subscription_is_active())
        return;
    array_for_each(frame, &new_entries->frames) {
        for (size_t i = 0; i < COUNT_OF(rivals); i++) {
            if (belongs_to(frame, &rivals[i]))
                notice(GTRACE_NOTE_GENERAL,
                       "gtrace holds CUPTI, so %s may see no GPU work: run it without gtrace, or "
                       "set GTRACE_HANDOVER=1 and call cudaProfilerStart() before it",
                       rivals[i].name);
        }
    }
}

void rivals_look_at(const struct site *site)
{
    struct exporter exporter CLEANUP(exporter_deinit) = {0};
    export_site(&exporter, site);
    rivals_look_for(&exporter.dictionary);
}

void rivals_warn_of_core_dumps(const char *asker)
{
    notice(GTRACE_NOTE_GENERAL,
           "%s asks for GPU core dumps, but the driver writes none while gtrace is loaded; run "
           "without CUDA_INJECTION64_PATH to get one",
           asker);
}

void rivals_check_core_dumps(void)
{
    static const char *const names[] = {"CUDA_ENABLE_COREDUMP_ON_EXCEPTION",
                                        "CUDA_ENABLE_USER_TRIGGERED_COREDUMP"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const char *value = getenv(names[i]);
        if (value && strtol(value, NULL, 10))
            rivals_warn_of_core_dumps(names[i]);
    }
}
