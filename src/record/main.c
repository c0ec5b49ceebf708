/* The library's entry point, which wires its parts together, and starts and stops them. */
#include "record/main.h"

#include "kmd/kmd.h"
#include "record/adapters/nccl.h"
#include "record/adapters/python_exit.h"
#include "record/adapters/pytorch.h"
#include "record/calls/dispatch.h"
#include "record/cuda/devices.h"
#include "record/cupti/getters.h"
#include "record/cupti/guest/intercept.h"
#include "record/cupti/subscription.h"
#include "record/host/notice.h"
#include "record/host/own_thread.h"
#include "record/host/settings.h"
#include "record/host/stops.h"
#include "record/incident/incident.h"
#include "record/incident/signals.h"
#include "record/nan/watch.h"
#include "record/postmortem/postmortem.h"
#include "record/profile/profile.h"
#include "record/progress/watcher.h"
#include "record/stack/capture.h"
#include "record/state/connections.h"
#include "record/state/forks.h"
#include "record/state/thread.h"
#include "record/writer/collector.h"
#include "record/writer/output.h"
#include "support/clock.h"

#include "record/adapters/xla.h"
#include "record/cuda/assertions.h"
#include "record/cuda/core_dumps.h"
#include "record/cuda/driver.h"
#include "record/cuda/driver_log.h"
#include "record/progress/quiet.h"
#include "record/progress/sampler.h"

#include <stdlib.h>

#define EXIT_TIMEOUT_NS (2 * NS_PER_SECOND)
#define LOOK_TIMEOUT_NS NS_PER_SECOND

static bool is_forked_child;
static bool is_tracing;
static atomic_bool has_started;

/* CUDA does not work in the child, and gtrace's threads are gone. */
static void abandon(void)
{
    is_forked_child = true;
    tracing_is_active = false;
    thread_abandon_all();
    output_abandon();
    kmd_abandon();
}

static void stop_tracing(void)
{
    bool crashing = signals_handler_is_running();
    if (!crashing)
        watcher_drain(NULL);
    incident_settle();
    if (!crashing)
        watch_settle();
    uint64_t deadline_ns = clock_now() + EXIT_TIMEOUT_NS;
    watcher_stop(deadline_ns);
    incident_stop(crashing, deadline_ns);
    if (tracing_is_active && !crashing)
        OBSERVER_CALL(stop);
    devices_settle(deadline_ns);
}

static void stop(int status, void *unused)
{
    (void)unused;
    if (is_forked_child)
        return;
    KEEP_ERRNO();
    UNTRACED();
    if (is_tracing)
        stop_tracing();
    uint64_t deadline_ns = clock_now() + EXIT_TIMEOUT_NS;
    collector_stop(status, deadline_ns);
    output_wait(deadline_ns);
}

/* Whatever the streams have not finished now, they had not finished when the assert failed. */
static void look_during_assert(void)
{
    if (!this_thread.inside_gtrace && !is_forked_child)
        watcher_look_again(clock_now() + LOOK_TIMEOUT_NS);
}

static bool start_tracing(void)
{
    if (!driver_load() || !subscription_open())
        return false;
    struct watcher_callbacks callbacks = {.found_fault = incident_raise_fault,
                                          .expect_fault = getters_trace};
    if (!stops_start() || !incident_start(getters_trace) || !watcher_start(callbacks)) {
        notice(GTRACE_NOTE_NOT_TRACING, "not tracing: cannot start a thread");
        return false;
    }
    site_start();
    kmd_listen(driver.cuda_library);
    assertions_start(look_during_assert);
    driver_log_start();
    postmortem_prepare();
    connections_start();
    dispatch_start();
    signals_install();
    subscription_enable();
    ADAPTERS_CALL(start);
    OBSERVER_CALL(start);
    intercept_start();
    forks_start();
    return true;
}

const struct nvtx_listener *const nvtx_listeners[] = {&xla_listener, &nccl_listener, NULL};
struct profiler *const guest_profilers[] = {&torch_profiler, &jax_profiler, NULL};

static void add_adapters(void)
{
    adapter_add(&pytorch_adapter);
    adapter_add(&xla_adapter);
    adapter_add(&nccl_adapter);
    adapter_add(&python_exit_adapter);
}

static void start(void)
{
    clock_start();
    settings_read();
    add_adapters();
    observer = profile_observer();
    pthread_atfork(NULL, NULL, abandon);
    output_start();
    if (!collector_start((struct collector_sources){sampler_drain, quiet_look})) {
        notice(GTRACE_NOTE_NOT_TRACING, "not tracing: out of memory or threads");
        return;
    }
    core_dumps_check_environment();
    is_tracing = start_tracing();
    /* After CUPTI's own exit handlers are registered, so that this runs before them. */
    (void)on_exit(stop, NULL);
    forks_at_worker_exit(stop);
    if (!is_tracing)
        collector_flush(clock_now());
}

/* The driver calls this from the first cuInit. It always succeeds, so the application runs on. */
__attribute__((visibility("default"))) int InitializeInjection(void);

int InitializeInjection(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    KEEP_ERRNO();
    this_thread.inside_gtrace = true;
    pthread_once(&once, start);
    has_started = true;
    this_thread.inside_gtrace = false;
    return 1;
}

bool library_has_started(void)
{
    return has_started && !is_forked_child;
}

void library_flush(void)
{
    if (is_tracing) {
        watcher_look_again(clock_now() + LOOK_TIMEOUT_NS);
        incident_settle();
    }
    uint64_t deadline_ns = clock_now() + EXIT_TIMEOUT_NS;
    collector_flush(deadline_ns);
    output_wait(deadline_ns);
}
