#include "record/state/profile_window.h"

#include "record/host/settings.h"

#include <stdatomic.h>
#include <stddef.h>

_Atomic enum gtrace_tier profile_tier = GTRACE_TIER_SAMPLED;

static atomic_uint_fast64_t requested_ns; /* 0 while no request is in force */
static atomic_bool ever_requested;

void window_request(bool collecting, uint64_t now_ns)
{
    if (!collecting) {
        requested_ns = 0;
        return;
    }
    uint_fast64_t none = 0;
    atomic_compare_exchange_strong(&requested_ns, &none, now_ns);
    ever_requested = true;
}

bool window_is_open(uint64_t now_ns)
{
    uint64_t origin_ns = 0;
    if (settings.profile_on_request) {
        origin_ns = requested_ns;
        if (!origin_ns || now_ns < origin_ns)
            return false;
    }
    uint64_t elapsed_ns = now_ns - origin_ns;
    if (elapsed_ns < settings.profile_delay_ns)
        return false;
    return !settings.profile_length_ns ||
           elapsed_ns - settings.profile_delay_ns < settings.profile_length_ns;
}

const char *window_why_never_open(uint64_t now_ns)
{
    if (settings.profile_on_request && !ever_requested)
        return "nothing was profiled: the program never called cudaProfilerStart";
    if (now_ns < settings.profile_delay_ns)
        return "nothing was profiled: the run was shorter than GTRACE_PROFILE_DELAY";
    return NULL;
}
