#include "record/cuda/core_dumps.h"

#include "record/host/notice.h"

#include <stdlib.h>

void core_dumps_warn(const char *asker)
{
    notice(GTRACE_NOTE_GENERAL,
           "%s asks for GPU core dumps, but the driver writes none while gtrace is loaded; run "
           "without CUDA_INJECTION64_PATH to get one",
           asker);
}

void core_dumps_check_environment(void)
{
    static const char *const names[] = {"CUDA_ENABLE_COREDUMP_ON_EXCEPTION",
                                        "CUDA_ENABLE_USER_TRIGGERED_COREDUMP"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const char *value = getenv(names[i]);
        if (value && strtol(value, NULL, 10))
            core_dumps_warn(names[i]);
    }
}
