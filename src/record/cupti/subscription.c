#include "record/cupti/subscription.h"

#include "record/calls/catalogue.h"
#include "record/calls/dispatch.h"
#include "record/cuda/driver.h"
#include "record/cupti/resources.h"
#include "record/cupti/runtime.h"
#include "record/host/notice.h"
#include "record/host/own_thread.h"
#include "record/profile/profile.h"
#include "record/progress/watcher.h"
#include "record/state/graph/exec.h"
#include "support/clock.h"
#include "support/lock.h"

#include <errno.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* CUPTI wants changes made in turn */
static CUpti_SubscriberHandle subscriber;
static atomic_bool active, getters_on;

/* With no callbacks the end of a context would go unseen, so nothing in one can be used again. */
static void stop_tracing(void)
{
    active = false;
    watcher_stop(clock_now() + NS_PER_SECOND);
    context_end_all();
}

static void cupti_failed(const CUpti_StateData *state)
{
    stop_tracing();
    const char *message = state->notification.message;
    notice(GTRACE_NOTE_NOT_TRACING, "tracing stopped: CUPTI shut itself down after error %d: %s",
           state->notification.result, message ? message : "no reason given");
}

static void dispatch(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *data)
{
    if (domain == CUPTI_CB_DOMAIN_DRIVER_API)
        dispatch_driver_call(id, data);
    else if (domain == CUPTI_CB_DOMAIN_RESOURCE)
        resources_dispatch(id, data);
    else if (domain == CUPTI_CB_DOMAIN_RUNTIME_API)
        runtime_dispatch(id, data);
    else if (domain == CUPTI_CB_DOMAIN_STATE && id == CUPTI_CBID_STATE_FATAL_ERROR)
        cupti_failed(data);
}

/* gtrace's own calls can make the driver load the application's code, which is worth seeing. */
static bool is_wanted_inside_gtrace(CUpti_CallbackDomain domain, CUpti_CallbackId id)
{
    return domain == CUPTI_CB_DOMAIN_STATE ||
           (domain == CUPTI_CB_DOMAIN_RESOURCE && id == CUPTI_CBID_RESOURCE_MODULE_LOADED);
}

static void CUPTIAPI callback(void *unused, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                              const void *data)
{
    (void)unused;
    bool was_inside = inside_gtrace;
    if ((was_inside && !is_wanted_inside_gtrace(domain, id)) || !active)
        return;
    int saved_errno = errno, cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    inside_gtrace = true;
    dispatch(domain, id, data);
    inside_gtrace = was_inside;
    pthread_setcancelstate(cancel_state, NULL);
    errno = saved_errno;
}

bool subscription_open(void)
{
    CUptiResult result = CUPTI(cuptiSubscribe, &subscriber, callback, NULL);
    if (result == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED) {
        notice(GTRACE_NOTE_NOT_TRACING,
               "not tracing: another profiler or debugger holds CUPTI, which takes one subscriber "
               "(error %d); run without it to use gtrace",
               result);
    } else if (result != CUPTI_SUCCESS) {
        const char *reason = "unknown";
        CUPTI(cuptiGetResultString, result, &reason);
        notice(GTRACE_NOTE_NOT_TRACING,
               "not tracing: CUPTI refused with error %d (%s); run `gtrace doctor`", result,
               reason);
    }
    return result == CUPTI_SUCCESS;
}

static bool enable(bool on, CUpti_CallbackDomain domain, uint32_t id)
{
    return CUPTI(cuptiEnableCallback, on, subscriber, domain, id) == CUPTI_SUCCESS;
}

void subscription_enable(void)
{
    catalogue_build();
    active = true;
    HOLD(&lock);
    bool sees_launches = false;
    for (uint32_t id = 0; id < CATALOGUE_SIZE; id++) {
        const struct catalogue_entry *entry = catalogue_find(id);
        if (entry->treatment > CALL_GETTER && enable(true, CUPTI_CB_DOMAIN_DRIVER_API, id))
            sees_launches |= entry->call && entry->call->kind == GTRACE_KIND_LAUNCH;
        if (resources_wants(id))
            enable(true, CUPTI_CB_DOMAIN_RESOURCE, id);
        if (runtime_wants(id))
            enable(true, CUPTI_CB_DOMAIN_RUNTIME_API, id);
    }
    enable(true, CUPTI_CB_DOMAIN_STATE, CUPTI_CBID_STATE_FATAL_ERROR);
    if (!sees_launches)
        notice(GTRACE_NOTE_NOT_TRACING,
               "not tracing: CUPTI would not report launches; run `gtrace doctor`");
}

bool subscription_is_active(void)
{
    return active;
}

void subscription_trace_getters(bool on)
{
    if (getters_on == on)
        return;
    HOLD(&lock);
    getters_on = on;
    for (uint32_t id = 0; id < CATALOGUE_SIZE && active; id++) {
        if (catalogue_find(id)->treatment == CALL_GETTER)
            enable(on, CUPTI_CB_DOMAIN_DRIVER_API, id);
    }
}

void subscription_hand_over(void)
{
    /* An update of a marked graph succeeds only if gtrace marks the new graph too. */
    if (graph_exec_any_marked()) {
        notice(GTRACE_NOTE_GENERAL, "keeping CUPTI, because marked CUDA graphs depend on it; set "
                                    "GTRACE_GRAPH_STRIDE=0 to hand it over");
        return;
    }
    watcher_drain(NULL);
    stop_tracing();
    profile_stop();
    HOLD(&lock);
    CUPTI(cuptiUnsubscribe, subscriber);
    notice(GTRACE_NOTE_NOT_TRACING, "tracing stopped: CUPTI was handed over at cudaProfilerStart");
}

void subscription_abandon(void)
{
    active = false;
}
