#include "record/incident/incident.h"

#include "record/cuda/devices.h"
#include "record/cuda/nvml/health.h"
#include "record/host/observer.h"
#include "record/host/own_thread.h"
#include "record/host/settings.h"
#include "record/incident/access.h"
#include "record/incident/audit.h"
#include "record/incident/hang.h"
#include "record/incident/host.h"
#include "record/incident/publish.h"
#include "record/postmortem/postmortem.h"
#include "record/progress/watcher.h"
#include "support/clock.h"

#include <signal.h>

#define CALLER_TIMEOUT_NS (2 * NS_PER_SECOND)
#define LOOK_EVERY_NS (250 * NS_PER_MS)
#define AUDIT_EVERY_NS (20 * NS_PER_MS)
/* A process that is alive this long after a signal has recovered from it. */
#define SURVIVAL_NS NS_PER_SECOND

static void (*expect_errors)(bool);

/* The incident thread's own. */
static struct snapshot fault_snapshot;
static bool has_fault;
static uint64_t crash_ns; /* of the crash that the trace holds, or 0 */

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

static bool add_report(void)
{
    const union request *request = request_find(REQUEST_REPORT);
    if (!request)
        return false;
    struct exporter *exporter = &fault_snapshot.exporter;
    struct trace_incident *incident = &fault_snapshot.incident;
    incident->reported_by = export_operation(exporter, &request->report.error);
    incident->reported_by.id = request->report.id;
    incident->launches_when_reported = request->report.launches;
    publish_annotate(&fault_snapshot, export_site(exporter, request->report.error.signature->site));
    return true;
}

/* A report that is queued by now goes to the disk in the same write, and to the post-mortem. */
static void serve_fault(const union request *request)
{
    const struct context *context = request->fault.context;
    fault_snapshot.incident = (struct trace_incident){
        .kind = GTRACE_INCIDENT_FAULT,
        .time_ns = request->fault.time_ns,
        .error = request->fault.error,
        .context = context ? context->number : 0,
        .device = context ? context->device : 0,
    };
    snapshot_take(&fault_snapshot, SNAPSHOT_OF_FAULT);
    enum kmd_reach reach = access_take(&fault_snapshot);
    publish_first(&fault_snapshot, true);
    take_health(&fault_snapshot);
    bool is_reported = add_report();
    snapshot_incident(&fault_snapshot);
    bool examines = postmortem_plan(&fault_snapshot.incident);
    publish_final(&fault_snapshot);
    if (examines)
        postmortem_begin(snapshot_incident(&fault_snapshot), reach, requests_wake);
    OBSERVER_CALL(after_fault, clock_now() + 200 * NS_PER_MS);
    has_fault = true;
    request_finish(REQUEST_FAULT);
    if (is_reported)
        request_finish(REQUEST_REPORT);
}

/* A report can overtake its fault, which another thread may still be submitting. */
static void serve_fault_and_report(void)
{
    const union request *fault = request_find(REQUEST_FAULT);
    if (fault) {
        serve_fault(fault);
    } else if (has_fault && add_report()) {
        publish_final(&fault_snapshot);
        request_finish(REQUEST_REPORT);
    }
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

static uint64_t message_count(const struct trace_incident *incident)
{
    return incident->assertion.threads + incident->assertion.others;
}

/* The driver can return an assert's error, and print its messages only at a later wait. */
static void serve_late_messages(void)
{
    uint64_t published = message_count(&fault_snapshot.incident);
    if (has_fault && message_count(snapshot_incident(&fault_snapshot)) != published)
        publish_revision(&fault_snapshot, false);
}

static void add_signal(struct snapshot *snapshot, const struct signal_report *report)
{
    struct site *site = site_from_signal(&report->stack);
    snapshot->incident.signal = (uint32_t)report->number;
    snapshot->incident.signal_address = report->address;
    snapshot->incident.signal_thread = export_thread(&snapshot->exporter, &report->thread);
    snapshot->incident.signal_site = export_site(&snapshot->exporter, site);
    site_release(site);
}

static void record_crash(const struct signal_report *report)
{
    struct snapshot snapshot CLEANUP(snapshot_deinit) = {
        .incident = {.kind = GTRACE_INCIDENT_CRASH, .time_ns = clock_now()},
    };
    add_signal(&snapshot, report);
    bool has_address = snapshot.incident.signal == SIGSEGV || snapshot.incident.signal == SIGBUS;
    snapshot_take(&snapshot,
                  SNAPSHOT_DETAILS | SNAPSHOT_COMMUNICATORS | (has_address ? SNAPSHOT_TENSORS : 0));
    publish_first(&snapshot, report->fatal);
    publish_final(&snapshot);
    hang_forget();
    crash_ns = clock_now();
}

static void serve_signal(void)
{
    const union request *request = request_find(REQUEST_SIGNAL);
    if (!request)
        return;
    /* The abort may be the application's answer to an error from a call that is not traced. */
    watcher_look_again(clock_now() + 500 * NS_PER_MS);
    serve_fault_and_report();
    struct snapshot *cause = has_fault ? &fault_snapshot : hang_cancelled();
    if (!cause) {
        record_crash(&request->signal);
    } else if (!cause->incident.signal) {
        add_signal(cause, &request->signal);
        publish_annotate(cause, cause->incident.signal_site);
        publish_final(cause);
    }
    request_finish(REQUEST_SIGNAL);
}

/* A handler that leaves by longjmp() makes no request, so time withdraws a crash too. */
static void serve_survival(void)
{
    bool is_told = request_find(REQUEST_SURVIVAL);
    if (crash_ns && !request_was_made(REQUEST_FAULT) &&
        (is_told || clock_now() - crash_ns > SURVIVAL_NS)) {
        publish_withdrawal(GTRACE_INCIDENT_CRASH, crash_ns);
        crash_ns = 0;
    }
    if (is_told)
        request_finish(REQUEST_SURVIVAL);
}

/* After a fault, all else that goes wrong only follows from it. */
static void serve_standstill(void)
{
    bool is_cancelled = request_find(REQUEST_CANCEL);
    const union request *raised = request_find(REQUEST_EXCEPTION);
    if (raised)
        host_keep_exception(&raised->exception);
    if (!request_was_made(REQUEST_FAULT) && !crash_ns) {
        if (is_cancelled)
            hang_cancel();
        hang_review();
    }
    if (is_cancelled)
        request_finish(REQUEST_CANCEL);
    if (raised)
        request_finish(REQUEST_EXCEPTION);
}

static void serve(void)
{
    for (bool last = false; !last;) {
        requests_wait(clock_now() + (settings.audit ? AUDIT_EVERY_NS : LOOK_EVERY_NS));
        /* Found first, so that this round serves all that was asked before it. */
        last = request_find(REQUEST_STOP);
        serve_fault_and_report();
        serve_signal();
        serve_postmortem();
        serve_late_messages();
        serve_survival();
        serve_standstill();
        if (!request_was_made(REQUEST_FAULT) && settings.audit)
            audit_launches(last);
    }
    requests_close();
    postmortem_release();
}

bool incident_start(void (*on_fault)(bool))
{
    expect_errors = on_fault;
    return requests_open() && own_thread_start_detached("gtrace-incident", serve);
}

static void post(enum request_kind kind)
{
    if (request_claim(kind))
        request_submit(kind);
}

void incident_stop(bool crashing, uint64_t deadline_ns)
{
    if (!crashing)
        post(REQUEST_SURVIVAL);
    post(REQUEST_STOP);
    request_await(REQUEST_STOP, deadline_ns);
}

void incident_raise_fault(CUresult error, const struct context *context, uint64_t time_ns)
{
    union request *request = request_claim(REQUEST_FAULT);
    if (!request)
        return;
    *request = (union request){.fault = {error, context, time_ns}};
    postmortem_expect(time_ns);
    request_submit(REQUEST_FAULT);
    expect_errors(true);
}

void incident_report_error(const struct operation *error, uint64_t id,
                           const struct context *context, uint64_t launches)
{
    /* One for all, so that a program's many failing calls do not each wait for a dead disk. */
    static _Atomic uint64_t deadline_ns;
    atomic_compare_exchange_strong(&deadline_ns, &(uint64_t){0}, clock_now() + CALLER_TIMEOUT_NS);
    incident_raise_fault((CUresult)error->error.code, context, error->returned_ns);
    union request *request = request_claim(REQUEST_REPORT);
    if (request) {
        *request = (union request){.report = {*error, id, launches}};
        signature_retain(error->signature);
        request_submit(REQUEST_REPORT);
    }
    request_await(REQUEST_REPORT, deadline_ns);
    postmortem_hold();
}

void incident_settle(void)
{
    request_await(REQUEST_FAULT, clock_now() + CALLER_TIMEOUT_NS);
    postmortem_hold();
}

void incident_report_signal(const struct signal_report *report)
{
    union request *request = request_claim(REQUEST_SIGNAL);
    if (request) {
        request->signal = *report;
        request_submit(REQUEST_SIGNAL);
    }
    request_await(REQUEST_SIGNAL, clock_now() + CALLER_TIMEOUT_NS);
    postmortem_hold();
}

void incident_signal_survived(void)
{
    post(REQUEST_SURVIVAL);
    request_await(REQUEST_SURVIVAL, clock_now() + CALLER_TIMEOUT_NS);
}

void incident_report_cancel(void)
{
    post(REQUEST_CANCEL);
    request_await(REQUEST_CANCEL, clock_now() + CALLER_TIMEOUT_NS);
}

void incident_report_exception(const struct exception_report *report)
{
    union request *request = request_claim(REQUEST_EXCEPTION);
    if (!request)
        return;
    request->exception = *report;
    request_submit(REQUEST_EXCEPTION);
    request_await(REQUEST_EXCEPTION, clock_now() + CALLER_TIMEOUT_NS);
}
