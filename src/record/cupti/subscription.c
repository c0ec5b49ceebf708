#include "record/cupti/subscription.h"

#include "record/calls/catalogue.h"
#include "record/calls/dispatch.h"
#include "record/calls/images.h"
#include "record/cuda/driver.h"
#include "record/cupti/getters.h"
#include "record/cupti/guest/callbacks.h"
#include "record/cupti/guest/own_records.h"
#include "record/cupti/resources.h"
#include "record/cupti/runtime.h"
#include "record/cupti/subscriber.h"
#include "record/host/libraries.h"
#include "record/host/notice.h"
#include "record/host/observer.h"
#include "record/host/own_thread.h"
#include "record/progress/watcher.h"
#include "record/state/graph/exec.h"
#include "support/clock.h"

#include "record/host/locks.h"
#include "record/progress/mark.h"

#include <string.h>

static struct mutex lock = MUTEX_INIT(RANK_SUBSCRIPTION);
static atomic_uint mark_callback; /* the id of MARK_FUNCTION, while its callback is off */

/* With no callbacks the end of a context would go unseen, so nothing in one can be used again. */
static void stop_tracing(void)
{
    tracing_is_active = false;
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

static bool enable(bool on, CUpti_CallbackDomain domain, uint32_t id)
{
    return subscriber_enable(USER_RECORDER, on, domain, id) == CUPTI_SUCCESS;
}

/* A program that uses per-thread default streams may call the function that marks use. */
COLD static void enable_mark_callback(void)
{
    NO_CANCELLATION();
    HOLD(&lock);
    if (mark_callback)
        enable(true, CUPTI_CB_DOMAIN_DRIVER_API, mark_callback);
    mark_callback = 0;
}

COLD static void enable_runtime_launches(void)
{
    static atomic_bool enabled;
    if (atomic_exchange(&enabled, true))
        return;
    NO_CANCELLATION();
    HOLD(&lock);
    for (uint32_t id = 0; id < CATALOGUE_SIZE; id++) {
        if (runtime_is_launch(id))
            enable(true, CUPTI_CB_DOMAIN_RUNTIME_API, id);
    }
}

static void driver_called(struct thread_locals *self, CUpti_CallbackId id,
                          const CUpti_CallbackData *data)
{
    struct api_call call = {data->context, data->functionParams, data->symbolName,
                            data->correlationId, CUDA_SUCCESS};
    if (data->callbackSite == CUPTI_API_ENTER) {
        if (UNLIKELY(catalogue_find(id)->per_thread && mark_callback))
            enable_mark_callback();
        dispatch_enter(self, id, &call);
    } else {
        call.result = *(const CUresult *)data->functionReturnValue;
        dispatch_leave(self, id, &call);
        if (UNLIKELY(image_is_missing(call.result)))
            enable_runtime_launches();
    }
}

COLD static void dispatch_other(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *data)
{
    NO_CANCELLATION();
    if (domain == CUPTI_CB_DOMAIN_RESOURCE)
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

/* It may be one that only a guest asked for, which no handler minds. */
static inline __attribute__((always_inline)) void record(CUpti_CallbackDomain domain,
                                                         CUpti_CallbackId id, const void *data)
{
    struct thread_locals *self = thread_locals();
    bool was_inside = self->inside_gtrace;
    if (was_inside && !is_wanted_inside_gtrace(domain, id))
        return;
    if (UNLIKELY(!tracing_is_active)) {
        if (domain == CUPTI_CB_DOMAIN_RUNTIME_API)
            runtime_dispatch_untraced(id, data);
        return;
    }
    KEEP_ERRNO();
    self->inside_gtrace = true;
    if (domain == CUPTI_CB_DOMAIN_DRIVER_API)
        driver_called(self, id, data);
    else
        dispatch_other(domain, id, data);
    self->inside_gtrace = was_inside;
}

static bool is_exit(CUpti_CallbackDomain domain, const CUpti_CallbackData *data)
{
    return (domain == CUPTI_CB_DOMAIN_DRIVER_API || domain == CUPTI_CB_DOMAIN_RUNTIME_API) &&
           data->callbackSite == CUPTI_API_EXIT;
}

static void note_driver_call(CUpti_CallbackId id, const CUpti_CallbackData *data)
{
    if (catalogue_find(id)->treatment == CALL_GETTER)
        getters_note_call(id, data->callbackSite);
    else if (this_thread.inside_gtrace)
        own_records_note_call(id, data);
}

/* The guest is nearest to the call, so that what it times leaves gtrace's work out. */
__attribute__((noinline)) static void share(CUpti_CallbackDomain domain, CUpti_CallbackId id,
                                            const void *data)
{
    if (domain == CUPTI_CB_DOMAIN_DRIVER_API && tracing_is_active)
        note_driver_call(id, data);
    bool is_for_guest = !this_thread.inside_gtrace || is_wanted_inside_gtrace(domain, id);
    bool guest_is_first = is_exit(domain, data);
    if (is_for_guest && guest_is_first)
        guest_call_back(domain, id, data);
    record(domain, id, data);
    if (is_for_guest && !guest_is_first)
        guest_call_back(domain, id, data);
}

HOT static void CUPTIAPI callback(void *unused, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                                  const void *data)
{
    (void)unused;
    if (UNLIKELY(subscriber_may_share(id)))
        share(domain, id, data);
    else
        record(domain, id, data);
}

static bool step_aside(void)
{
    KEEP_ERRNO();
    NO_CANCELLATION();
    /* An update of a marked graph succeeds only if gtrace marks the new graph too. */
    if (tracing_is_active && graph_exec_any_marked()) {
        notice(GTRACE_NOTE_GENERAL,
               "keeping CUPTI from another profiler, because marked CUDA graphs "
               "depend on it; set GTRACE_GRAPH_STRIDE=0 to let it in");
        return false;
    }
    UNTRACED();
    if (tracing_is_active) {
        watcher_drain(NULL);
        stop_tracing();
        OBSERVER_CALL(stop);
        notice(GTRACE_NOTE_NOT_TRACING, "tracing stopped: another profiler needs CUPTI to itself");
    }
    subscriber_leave(USER_RECORDER | USER_GETTERS | USER_FILTER);
    return true;
}

bool subscription_open(void)
{
    /* Leaving later would not do: the driver goes on refusing even after cuptiFinalize(). */
    if (libraries_import("cuCheckpointProcessLock")) {
        notice(
            GTRACE_NOTE_NOT_TRACING,
            "not tracing: this program uses the driver's checkpoints, which CUPTI would prevent");
        return false;
    }
    CUptiResult result = subscriber_open(callback, step_aside);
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

static void build_catalogue(void)
{
    __typeof__(cuptiGetCallbackName) *get_name = driver_cupti_symbol("cuptiGetCallbackName");
    for (uint32_t id = 1; id < CATALOGUE_SIZE; id++) {
        const char *name = NULL;
        if (get_name(CUPTI_CB_DOMAIN_DRIVER_API, id, &name) == CUPTI_SUCCESS && name &&
            strncmp(name, "cu", 2) == 0)
            catalogue_add(id, name);
        if (name && strcmp(name, MARK_FUNCTION) == 0)
            mark_callback = id;
    }
}

void subscription_enable(void)
{
    build_catalogue();
    tracing_is_active = true;
    HOLD(&lock);
    bool sees_launches = false;
    for (uint32_t id = 0; id < CATALOGUE_SIZE; id++) {
        const struct catalogue_entry *entry = catalogue_find(id);
        if (entry->treatment > CALL_GETTER && id != mark_callback &&
            enable(true, CUPTI_CB_DOMAIN_DRIVER_API, id))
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
