#include "record/profile/profile.h"

#include "record/host/notice.h"
#include "record/host/settings.h"
#include "record/profile/counters/counters.h"
#include "record/profile/counters/launch_choice.h"
#include "record/profile/timing/origins.h"
#include "record/profile/timing/spans.h"
#include "record/profile/timing/timing.h"
#include "record/state/profile_window.h"
#include "support/clock.h"

#include <stdatomic.h>
#include <stdio.h>

#define STOP_WAIT_NS (5 * NS_PER_SECOND)

/* Only ever falls. The counters tier includes the timing tier. */
static _Atomic enum gtrace_tier tier = GTRACE_TIER_SAMPLED;
static atomic_bool stopped;

/* Whether this thread's call in flight began in the window. */
static __thread bool call_is_profiled;

static void fall_to(enum gtrace_tier lower, const struct refusal *refusal)
{
    enum gtrace_tier before = tier;
    do {
        if (before <= lower)
            return;
    } while (!atomic_compare_exchange_weak(&tier, &before, lower));

    bool timed = lower == GTRACE_TIER_TIMING;
    char text[sizeof(refusal->reason) + 100];
    snprintf(text, sizeof(text), "no %s: %s; going on with the %s profile",
             timed ? "hardware counters" : "exact timing", refusal->reason,
             timed ? "timing" : "sampled");
    notice_keep(GTRACE_NOTE_PROFILE, text, refusal->remedy);
    char line[sizeof(text) + 16];
    snprintf(line, sizeof(line), "gtrace: %s\n", text);
    notice_print(line);
}

static void counters_refused(const struct refusal *refusal)
{
    fall_to(GTRACE_TIER_TIMING, refusal);
}

static void timing_refused(const struct refusal *refusal)
{
    counters_stop();
    fall_to(GTRACE_TIER_SAMPLED, refusal);
}

static bool is_timing(void)
{
    return tier >= GTRACE_TIER_TIMING && !stopped;
}

void profile_start(void)
{
    tier = settings.tier;
    if (tier == GTRACE_TIER_COUNTERS)
        counters_start(counters_refused);
    if (tier >= GTRACE_TIER_TIMING)
        timing_start(timing_refused);
}

static void explain_empty_profile(void)
{
    const char *why = window_why_never_open(clock_now());
    if (why)
        notice_keep(GTRACE_NOTE_PROFILE, why,
                    "Check GTRACE_PROFILE_FROM and GTRACE_PROFILE_DELAY, which choose the part.");
    else if (tier == GTRACE_TIER_COUNTERS && !launch_choice_count())
        notice_keep(GTRACE_NOTE_PROFILE, "no hardware counters: no launch was chosen for them",
                    "Check GTRACE_COUNTERS_KERNEL. Kernels in CUDA graphs, and NCCL's, are timed "
                    "but not measured.");
}

void profile_stop(void)
{
    if (atomic_exchange(&stopped, true))
        return;
    counters_stop();
    timing_stop(clock_now() + STOP_WAIT_NS);
    explain_empty_profile();
}

void profile_after_fault(uint64_t deadline_ns)
{
    counters_stop();
    timing_after_fault(deadline_ns);
}

enum gtrace_tier profile_tier(void)
{
    return tier;
}

bool profile_is_collecting(uint64_t now_ns)
{
    return window_is_open(now_ns);
}

void profile_request(bool collecting)
{
    window_request(collecting, clock_now());
}

void profile_capture(bool begun)
{
    counters_note_capture(begun);
}

void profile_context_begin(CUcontext context, uint32_t number, uint32_t device)
{
    (void)context, (void)number;
    if (is_timing())
        spans_note_device(device);
}

void profile_context_end(CUcontext context)
{
    if (settings.tier == GTRACE_TIER_COUNTERS)
        counters_context_end(context);
}

void profile_enter(const struct operation *operation, CUcontext context)
{
    if (settings.tier == GTRACE_TIER_SAMPLED)
        return;
    call_is_profiled = is_timing() && window_is_open(operation->entered_ns);
    if (is_timing())
        timing_switch(call_is_profiled);
    counters_enter(operation, context, call_is_profiled);
}

void profile_leave(const struct operation *operation, CUcontext context, uint32_t correlation,
                   bool succeeded)
{
    (void)context;
    if (settings.tier == GTRACE_TIER_SAMPLED)
        return;
    uint64_t measured_ns = 0;
    bool replayed = counters_leave(operation, succeeded, &measured_ns);
    if (succeeded && call_is_profiled)
        timing_note_call(operation, correlation, measured_ns);
    /* CUPTI never finishes a replayed kernel's record, and would hold all later ones behind it. */
    if (replayed)
        timing_force_delivery();
}

void profile_note_graph_node(uint64_t node_id, struct site *site)
{
    if (is_timing())
        origins_add_node(node_id, site);
}
