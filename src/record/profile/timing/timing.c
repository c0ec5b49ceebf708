#include "record/profile/timing/timing.h"

#include "record/cuda/nvml/utilization.h"
#include "record/host/own_thread.h"
#include "record/profile/ranges.h"
#include "record/profile/timing/activity.h"
#include "record/profile/timing/missed.h"
#include "record/profile/timing/origins.h"
#include "record/profile/timing/spans.h"
#include "record/state/profile_window.h"
#include "record/state/thread.h"
#include "record/writer/collector.h"
#include "support/clock.h"

#include "record/host/locks.h"

#include <stdatomic.h>

#define FLUSH_PERIOD_NS (200 * NS_PER_MS)

/* What the thread is to do next. A later one includes the earlier ones. */
enum request {
    REQUEST_NONE,
    REQUEST_COLLECT,
    REQUEST_AFTER_FAULT,
    REQUEST_STOP,
};

static struct {
    struct mutex lock;
    pthread_cond_t changed;
    enum request request;
    uint64_t rounds_begun;
    uint64_t rounds_done;
    bool running;
} worker = {.lock = MUTEX_INIT(RANK_LEAF)};

static void (*on_refusal)(const struct refusal *refusal);
static atomic_bool refused;
static bool faulted; /* the thread's own */

static void give_up(const struct refusal *refusal, bool still_ours)
{
    if (atomic_exchange(&refused, true))
        return;
    ranges_record(false);
    activity_stop(still_ours);
    on_refusal(refusal);
}

static void check_for_conflict(bool flushed_all)
{
    if (!activity_was_taken(flushed_all))
        return;
    struct refusal refusal;
    refuse(&refusal, "another profiler in this process took CUPTI's activity records",
           "Turn off the other profiler, or use GTRACE_PROFILE=sampled beside it.");
    give_up(&refusal, false);
}

static bool wait_until(uint64_t deadline_ns)
{
    struct timespec deadline = clock_deadline(CLOCK_MONOTONIC, deadline_ns);
    return pthread_cond_timedwait(&worker.changed, &worker.lock.raw, &deadline) == 0;
}

/* Waits until the deadline for the request to be served; 0 does not wait. */
static void ask(enum request request, uint64_t deadline_ns)
{
    HOLD(&worker.lock);
    if (worker.running) {
        if (request > worker.request)
            worker.request = request;
        pthread_cond_broadcast(&worker.changed);
        uint64_t round = worker.rounds_begun + 1;
        while (deadline_ns && worker.running && worker.rounds_done < round &&
               wait_until(deadline_ns))
            continue;
    }
}

static void on_delivery(void)
{
    ask(REQUEST_COLLECT, 0);
}

static enum request begin_round(uint64_t latest_ns)
{
    HOLD(&worker.lock);
    while (worker.request == REQUEST_NONE && wait_until(latest_ns))
        continue;
    enum request request = worker.request;
    worker.request = REQUEST_NONE;
    worker.rounds_begun++;
    return request;
}

static void end_round(bool last)
{
    HOLD(&worker.lock);
    worker.rounds_done++;
    worker.running = !last;
    pthread_cond_broadcast(&worker.changed);
}

static void add_utilization(const struct utilization *use)
{
    struct signature signature = {
        .shape = {.kind = GTRACE_KIND_UTILIZATION, .device = use->ordinal}};
    struct operation event = {.signature = &signature,
                              .entered_ns = clock_now(),
                              .utilization = {use->sm, use->tensor, use->dram}};
    collector_add(&event, NULL);
}

static void flush_on_schedule(void)
{
    check_for_conflict(false);
    if (refused)
        return;
    /* One endless kernel holds back all later records. Give it up before their origins go. */
    bool forced = activity_backlog() > ORIGINS_KEPT / 2;
    struct refusal refusal;
    if (!activity_flush(forced, &refusal) && !faulted)
        give_up(&refusal, true);

    if (window_is_open(clock_now()))
        utilization_sample(add_utilization);
    else
        utilization_pause();
}

static void flush_for_the_last_time(void)
{
    spans_collect(faulted); /* what came earlier without times was not cut short by the exit */
    ranges_record(false);
    activity_stop(true);
    struct refusal refusal;
    if (!refused && activity_flush(true, &refusal) && !faulted)
        check_for_conflict(true);
}

static void work(void)
{
    uint64_t next_flush_ns = clock_now() + FLUSH_PERIOD_NS;
    for (bool last = false; !last;) {
        enum request request = begin_round(next_flush_ns);
        if (request == REQUEST_STOP) {
            flush_for_the_last_time();
        } else if (request == REQUEST_AFTER_FAULT) {
            faulted = true;
            timing_force_delivery();
        } else if (clock_now() >= next_flush_ns) {
            flush_on_schedule();
            next_flush_ns = clock_now() + FLUSH_PERIOD_NS;
        }
        last = request == REQUEST_STOP || refused;
        spans_collect(last || faulted);
        ranges_collect();
        end_round(last);
    }
}

static bool start_thread(struct refusal *refusal)
{
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&worker.changed, &attributes);
    pthread_condattr_destroy(&attributes);

    mutex_lock(&worker.lock);
    bool started = worker.running = own_thread_start_detached("gtrace-timing", work);
    mutex_unlock(&worker.lock);
    return started ||
           refuse(refusal, "no thread could be started", "Raise the job's limit on threads.");
}

void timing_start(void (*refused_callback)(const struct refusal *refusal))
{
    on_refusal = refused_callback;
    struct refusal refusal;
    if (activity_start(on_delivery, &refusal) &&
        activity_switch(window_is_open(clock_now()), &refusal) && start_thread(&refusal))
        ranges_record(true);
    else
        give_up(&refusal, true);
}

void timing_stop(uint64_t deadline_ns)
{
    missed_finish();
    ask(REQUEST_STOP, deadline_ns);
}

void timing_after_fault(uint64_t deadline_ns)
{
    missed_finish();
    ask(REQUEST_AFTER_FAULT, deadline_ns);
}

static bool is_launch(enum gtrace_kind kind)
{
    return kind == GTRACE_KIND_LAUNCH || kind == GTRACE_KIND_GRAPH_LAUNCH;
}

static bool may_have_record(enum gtrace_kind kind)
{
    return is_launch(kind) || kind == GTRACE_KIND_COPY || kind == GTRACE_KIND_MEMSET ||
           kind == GTRACE_KIND_UNKNOWN;
}

bool timing_switch(const struct operation *operation, bool on)
{
    struct refusal refusal;
    if (!activity_switch(on, &refusal))
        give_up(&refusal, true);
    if (activity_is_recording()) {
        missed_end_stretch();
        return on;
    }
    if (on && !refused && may_have_record(operation->signature->shape.kind))
        missed_add(operation->entered_ns);
    return false;
}

void timing_note_call(const struct operation *operation, uint32_t correlation, uint64_t measured_ns)
{
    enum gtrace_kind kind = operation->signature->shape.kind;
    if (!may_have_record(kind))
        return;
    struct label *label = ranges_innermost(operation->signature->site);
    origins_add(&(struct origin){.shape = operation->signature->shape,
                                 .site = operation->signature->site,
                                 .label = label,
                                 .ring = &this_thread.thread->ring,
                                 .entered_ns = operation->entered_ns,
                                 .launch = is_launch(kind) ? operation->launch.number : 0,
                                 .measured_ns = measured_ns,
                                 .measured_end_ns = measured_ns ? clock_now() : 0,
                                 .correlation = correlation});
    label_release(label);
    /* Of the other kinds, a call may have nothing to do and so leave no record. */
    if (kind == GTRACE_KIND_LAUNCH)
        activity_expect_record();
}

void timing_force_delivery(void)
{
    struct refusal refusal;
    if (!refused)
        activity_flush(true, &refusal);
}
