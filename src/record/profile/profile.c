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

#include "record/cuda/driver.h"
#include "record/state/context.h"

#include <stdatomic.h>
#include <stdio.h>

#define STOP_WAIT_NS (5 * NS_PER_SECOND)

static atomic_bool stopped;

/* Whether this thread's call in flight is timed. */
static __thread bool call_is_profiled;

static void fall_to(enum gtrace_tier lower, const struct refusal *refusal)
{
    enum gtrace_tier before = profile_tier;
    do {
        if (before <= lower)
            return;
    } while (!atomic_compare_exchange_weak(&profile_tier, &before, lower));

    bool timed = lower == GTRACE_TIER_TIMING;
    char text[sizeof(refusal->reason) + 100];
    snprintf(text, sizeof(text), "no %s: %s; going on with the %s profile",
             timed ? "hardware counters" : "exact timing", refusal->reason,
             timed ? "timing" : "sampled");
    notice_keep_note((struct trace_note){
        .kind = GTRACE_NOTE_PROFILE,
        .text = text,
        .remedy = refusal->remedy,
        .counters_error = timed ? (uint32_t)refusal->result : 0,
    });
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
    return profile_tier >= GTRACE_TIER_TIMING && !stopped;
}

static void start(void)
{
    profile_tier = settings.tier;
    if (profile_tier == GTRACE_TIER_COUNTERS)
        counters_start(counters_refused);
    if (profile_tier >= GTRACE_TIER_TIMING)
        timing_start(timing_refused);
}

static void explain_empty_profile(void)
{
    const char *why = window_why_never_open(clock_now());
    if (why)
        notice_keep(GTRACE_NOTE_PROFILE, why,
                    "Check GTRACE_PROFILE_FROM and GTRACE_PROFILE_DELAY, which choose the part.");
    else if (profile_tier == GTRACE_TIER_COUNTERS && !launch_choice_count())
        notice_keep(GTRACE_NOTE_PROFILE, "no hardware counters: no launch was chosen for them",
                    "Check GTRACE_COUNTERS_KERNEL. Kernels in CUDA graphs, and NCCL's, are timed "
                    "but not measured.");
}

static void stop(void)
{
    if (atomic_exchange(&stopped, true))
        return;
    counters_stop();
    timing_stop(clock_now() + STOP_WAIT_NS);
    explain_empty_profile();
}

static void after_fault(uint64_t deadline_ns)
{
    counters_stop();
    timing_after_fault(deadline_ns);
}

static void context_begins(const struct context *context)
{
    if (is_timing())
        spans_note_device(context->device);
}

static void context_ends(const struct context *context)
{
    if (settings.tier == GTRACE_TIER_COUNTERS)
        counters_context_end(context->handle);
}

static void call_enters(const struct operation *operation, const struct context *context)
{
    call_is_profiled =
        is_timing() && timing_switch(operation, window_is_open(operation->entered_ns));
    counters_enter(operation, context->handle, call_is_profiled);
}

static void call_leaves(const struct operation *operation, uint32_t correlation, bool succeeded)
{
    uint64_t measured_ns = 0;
    bool replayed = counters_leave(operation, succeeded, &measured_ns);
    if (succeeded && call_is_profiled)
        timing_note_call(operation, correlation, measured_ns);
    /* CUPTI never finishes a replayed kernel's record, and would hold all later ones behind it. */
    if (replayed)
        timing_force_delivery();
}

static void node_created(void *node, struct site *site)
{
    uint64_t id;
    if (is_timing() && CUPTI(cuptiGetGraphNodeId, node, &id) == CUPTI_SUCCESS)
        origins_add_node(id, site);
}

struct observer profile_observer(void)
{
    if (settings.tier == GTRACE_TIER_SAMPLED)
        return (struct observer){.stop = stop};
    return (struct observer){
        .start = start,
        .stop = stop,
        .after_fault = after_fault,
        .context_begins = context_begins,
        .context_ends = context_ends,
        .capture_changed = counters_note_capture,
        .call_enters = call_enters,
        .call_leaves = call_leaves,
        .node_created = node_created,
    };
}
