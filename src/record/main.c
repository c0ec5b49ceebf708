/* The library's entry point, and the order in which its parts start and stop. */
#include "record/adapters/profiler_conflict.h"
#include "record/calls/dispatch.h"
#include "record/cuda/devices.h"
#include "record/cuda/libraries.h"
#include "record/cupti/subscription.h"
#include "record/host/notice.h"
#include "record/host/own_thread.h"
#include "record/host/settings.h"
#include "record/host/stops.h"
#include "record/incident/incident.h"
#include "record/incident/signals.h"
#include "record/profile/profile.h"
#include "record/progress/watcher.h"
#include "record/stack/site.h"
#include "record/state/connections.h"
#include "record/state/thread.h"
#include "record/writer/collector.h"
#include "record/writer/output.h"
#include "support/clock.h"

#include <errno.h>
#include <stdlib.h>

#define EXIT_PATIENCE_NS (2 * NS_PER_SECOND)

static bool is_forked_child;
static bool is_tracing;

/* CUDA does not work in the child, and gtrace's threads are gone. */
static void abandon(void)
{
    is_forked_child = true;
    subscription_abandon();
    thread_abandon_all();
    output_abandon();
}

static void stop_tracing(void)
{
    bool crashing = signals_handler_is_running();
    if (!crashing)
        watcher_drain(NULL);
    uint64_t deadline_ns = clock_now() + EXIT_PATIENCE_NS;
    watcher_stop(deadline_ns);
    incident_stop(crashing, deadline_ns);
    if (subscription_is_active() && !crashing)
        profile_stop();
    devices_settle(deadline_ns);
}

static void stop(void)
{
    if (is_forked_child)
        return;
    int saved_errno = errno;
    bool was_inside = inside_gtrace;
    inside_gtrace = true;
    if (is_tracing)
        stop_tracing();
    uint64_t deadline_ns = clock_now() + EXIT_PATIENCE_NS;
    collector_stop(deadline_ns);
    output_wait(deadline_ns);
    inside_gtrace = was_inside;
    errno = saved_errno;
}

static bool start_tracing(void)
{
    if (!libraries_load() || !subscription_open())
        return false;
    if (!stops_start() || !incident_start() || !watcher_start()) {
        notice(GTRACE_NOTE_NOT_TRACING, "not tracing: cannot start a thread");
        return false;
    }
    site_start();
    connections_start();
    dispatch_start();
    signals_install();
    subscription_enable();
    profile_start();
    return true;
}

static void start(void)
{
    clock_start();
    settings_read();
    pthread_atfork(NULL, NULL, abandon);
    output_start();
    if (!collector_start()) {
        notice(GTRACE_NOTE_NOT_TRACING, "not tracing: out of memory or threads");
        return;
    }
    rivals_check_core_dumps();
    is_tracing = start_tracing();
    /* After CUPTI's own exit handlers are registered, so that this runs before them. */
    (void)atexit(stop);
    if (!is_tracing)
        collector_flush(clock_now());
}

/* The driver calls this from the first cuInit. It always succeeds, so the application runs on. */
__attribute__((visibility("default"))) int InitializeInjection(void);

int InitializeInjection(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    int saved_errno = errno;
    inside_gtrace = true;
    pthread_once(&once, start);
    inside_gtrace = false;
    errno = saved_errno;
    return 1;
}
