#include "record/incident/incident.h"

#include "record/cuda/devices.h"
#include "record/cuda/nvml/health.h"
#include "record/host/adapter.h"
#include "record/host/own_thread.h"
#include "record/host/settings.h"
#include "record/incident/access.h"
#include "record/incident/audit.h"
#include "record/incident/hang.h"
#include "record/incident/publish.h"
#include "record/postmortem/postmortem.h"
#include "record/progress/watcher.h"
#include "support/clock.h"

#define CALLER_TIMEOUT_NS (2 * NS_PER_SECOND)
#define LOOK_EVERY_NS (250 * NS_PER_MS)
#define AUDIT_EVERY_NS (20 * NS_PER_MS)
/* A process that is alive this long after a signal has recovered from it. */
#define SURVIVAL_NS NS_PER_SECOND

/* One thread claims a request and fills it in; the incident thread serves it. */
enum request_state {
    EMPTY,
    CLAIMED,
    READY,
    SERVED,
};

static struct {
    _Atomic enum request_state state;
    CUresult error;
    const struct context *context;
    uint64_t time_ns;
} fault;

static struct {
    _Atomic enum request_state state;
    struct operation error;
    uint64_t id;
    uint64_t launches;
    atomic_uint_fast64_t deadline_ns;
} first_report;

static struct {
    _Atomic enum request_state state;
    struct signal_report report;
} signalled;

static void (*expect_errors)(bool);
static sem_t wake;
static atomic_bool survived, stopping, stopped;

/* The incident thread's own. */
static struct snapshot fault_snapshot;
static enum kmd_reach fault_reach;
static uint64_t crash_ns; /* of the crash that the trace holds, or 0 */

static bool claim(_Atomic enum request_state *state)
{
    enum request_state expected = EMPTY;
    return !stopped && atomic_compare_exchange_strong(state, &expected, CLAIMED);
}

static void submit(_Atomic enum request_state *state)
{
    *state = READY;
    sem_post(&wake);
}

static bool take_report(struct snapshot *snapshot)
{
    if (first_report.state != READY)
        return false;
    struct trace_incident *incident = &snapshot->incident;
    incident->reported_by = export_operation(&snapshot->exporter, &first_report.error);
    incident->reported_by.id = first_report.id;
    incident->launches_when_reported = first_report.launches;
    publish_annotate(snapshot,
                     export_site(&snapshot->exporter, first_report.error.signature->site));
    return true;
}

static void take_health(struct snapshot *snapshot)
{
    devices_settle(clock_now() + 300 * NS_PER_MS);
    struct arena *arena = &snapshot->exporter.arena;
    array_for_each(device, &snapshot_incident(snapshot)->devices) {
        struct trace_health health = {0};
        if (health_read(device->ordinal, &health, arena))
            array_append(arena, &snapshot->incident.health, health);
    }
}

static void begin_fault(void)
{
    fault_snapshot.incident = (struct trace_incident){
        .kind = GTRACE_INCIDENT_FAULT,
        .time_ns = fault.time_ns,
        .error = fault.error,
        .context = fault.context ? fault.context->number : 0,
        .device = fault.context ? fault.context->device : 0,
    };
    snapshot_take(&fault_snapshot);
    fault_reach = access_take(&fault_snapshot);
    publish_first(&fault_snapshot, true);
    take_health(&fault_snapshot);
}

static void wake_up(void)
{
    sem_post(&wake);
}

static bool plan_postmortem(void)
{
    snapshot_incident(&fault_snapshot);
    return postmortem_plan(&fault_snapshot.incident);
}

static void serve_postmortem(void)
{
    enum postmortem_news news = postmortem_collect(&fault_snapshot.incident);
    if (news == POSTMORTEM_NO_NEWS)
        return;
    publish_revision(&fault_snapshot, news == POSTMORTEM_ENDED);
    if (news == POSTMORTEM_ENDED)
        postmortem_release();
}

static void serve_fault(void)
{
    bool is_new = fault.state == READY;
    if (is_new)
        begin_fault();
    else if (fault.state != SERVED)
        return;
    bool reported = take_report(&fault_snapshot);
    bool examines = is_new && plan_postmortem();
    if (is_new || reported)
        publish_final(&fault_snapshot);
    if (examines)
        postmortem_begin(snapshot_incident(&fault_snapshot), fault_reach, wake_up);
    if (is_new)
        ADAPTERS_CALL(after_fault, clock_now() + 200 * NS_PER_MS);
    fault.state = SERVED;
    if (reported)
        first_report.state = SERVED;
}

static void take_signal(struct snapshot *snapshot)
{
    const struct signal_report *report = &signalled.report;
    struct site *site = site_from_signal(&report->stack);
    snapshot->incident.signal = (uint32_t)report->number;
    snapshot->incident.signal_address = report->address;
    snapshot->incident.signal_thread = export_thread(&snapshot->exporter, &report->thread);
    snapshot->incident.signal_site = export_site(&snapshot->exporter, site);
    site_release(site);
}

static void record_crash(void)
{
    struct snapshot snapshot CLEANUP(snapshot_deinit) = {
        .incident = {.kind = GTRACE_INCIDENT_CRASH, .time_ns = clock_now()},
    };
    take_signal(&snapshot);
    snapshot_take(&snapshot);
    publish_first(&snapshot, signalled.report.fatal);
    publish_final(&snapshot);
    hang_forget();
    crash_ns = clock_now();
}

static void serve_signal(void)
{
    if (signalled.state != READY)
        return;
    /* The abort may be the application's answer to an error from a call that is not traced. */
    watcher_look_again(clock_now() + 500 * NS_PER_MS);
    serve_fault();
    if (fault.state != SERVED) {
        record_crash();
    } else if (!fault_snapshot.incident.signal) {
        take_signal(&fault_snapshot);
        publish_annotate(&fault_snapshot, fault_snapshot.incident.signal_site);
        publish_final(&fault_snapshot);
    }
    signalled.state = EMPTY;
}

static void review_crash(void)
{
    bool told = survived;
    if (crash_ns && fault.state == EMPTY && (told || clock_now() - crash_ns > SURVIVAL_NS)) {
        publish_withdrawal(GTRACE_INCIDENT_CRASH, crash_ns);
        crash_ns = 0;
    }
    if (told)
        survived = false;
}

static void serve(void)
{
    for (bool last = false; !last;) {
        clock_wait_on(&wake, clock_now() + (settings.audit ? AUDIT_EVERY_NS : LOOK_EVERY_NS));
        last = stopping;
        serve_fault();
        serve_signal();
        serve_postmortem();
        review_crash();
        if (fault.state == EMPTY && !crash_ns)
            hang_review();
        if (fault.state == EMPTY && settings.audit)
            audit_launches(last);
    }
    stopped = true;
    postmortem_release();
}

bool incident_start(void (*on_fault)(bool))
{
    expect_errors = on_fault;
    pthread_t thread;
    return sem_init(&wake, 0, 0) == 0 && own_thread_start(&thread, "gtrace-incident", serve) &&
           pthread_detach(thread) == 0;
}

static bool has_stopped(void)
{
    return stopped;
}

void incident_stop(bool crashing, uint64_t deadline_ns)
{
    survived = !crashing;
    stopping = true;
    sem_post(&wake);
    clock_wait_for(has_stopped, deadline_ns);
}

void incident_raise_fault(CUresult error, const struct context *context, uint64_t time_ns)
{
    if (!claim(&fault.state))
        return;
    fault.error = error;
    fault.context = context;
    fault.time_ns = time_ns;
    postmortem_expect(time_ns);
    submit(&fault.state);
    expect_errors(true);
}

static bool report_is_served(void)
{
    return first_report.state == SERVED || stopped;
}

void incident_report_error(const struct operation *error, uint64_t id,
                           const struct context *context, uint64_t launches)
{
    /* One deadline for all, so that a program's many failing calls do not each wait for a dead
     * disk. */
    uint_fast64_t unset = 0;
    atomic_compare_exchange_strong(&first_report.deadline_ns, &unset,
                                   clock_now() + CALLER_TIMEOUT_NS);
    incident_raise_fault((CUresult)error->error.code, context, error->returned_ns);
    if (claim(&first_report.state)) {
        first_report.error = *error;
        first_report.launches = launches;
        first_report.id = id;
        signature_retain(error->signature);
        submit(&first_report.state);
    }
    clock_wait_for(report_is_served, first_report.deadline_ns);
    postmortem_hold();
}

static bool fault_is_settled(void)
{
    return fault.state == EMPTY || fault.state == SERVED || stopped;
}

void incident_settle(void)
{
    clock_wait_for(fault_is_settled, clock_now() + CALLER_TIMEOUT_NS);
    postmortem_hold();
}

static bool signal_is_served(void)
{
    return signalled.state == EMPTY || stopped;
}

void incident_report_signal(const struct signal_report *report)
{
    if (claim(&signalled.state)) {
        signalled.report = *report;
        submit(&signalled.state);
    }
    clock_wait_for(signal_is_served, clock_now() + CALLER_TIMEOUT_NS);
    postmortem_hold();
}

static bool survival_is_served(void)
{
    return !survived || stopped;
}

void incident_signal_survived(void)
{
    survived = true;
    sem_post(&wake);
    clock_wait_for(survival_is_served, clock_now() + CALLER_TIMEOUT_NS);
}
