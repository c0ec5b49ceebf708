/* The double of CUPTI's callback API. FAKE_CUPTI_TAKEN=1 pretends that another tool subscribed. */
#include "internal.h"
#include "sharing.h"
#include "support/compiler.h"

#include <stdatomic.h>
#include <stdlib.h>

struct CUpti_Subscriber_st {
    atomic_bool active;
    CUpti_CallbackFunc callback;
    void *data;
    atomic_bool enabled[CUPTI_CB_DOMAIN_SIZE][FAKE_CBID_COUNT];
};

static struct CUpti_Subscriber_st subscribers[3];
static atomic_bool is_shared;

static const char *const call_names[FAKE_CBID_COUNT] = {
#include "tests/fake/call_names.h"
    [FAKE_CBID_FUTURE_LAUNCH] = "cuLaunchFutureKernel",
    [FAKE_CBID_COPY_WITH_ATTRIBUTES] = "cuMemcpyWithAttributesAsync",
    [FAKE_CBID_HOST_FUNCTION_V2] = "cuLaunchHostFunc_v2",
    [FAKE_CBID_RECAPTURE] = "cuStreamBeginRecaptureToGraph",
};

#define RESULT_NAME(result)                                                                        \
    {                                                                                              \
        result, #result                                                                            \
    }
static const struct {
    CUptiResult result;
    const char *name;
} result_names[] = {
    RESULT_NAME(CUPTI_SUCCESS),
    RESULT_NAME(CUPTI_ERROR_INVALID_PARAMETER),
    RESULT_NAME(CUPTI_ERROR_INVALID_STREAM),
    RESULT_NAME(CUPTI_ERROR_NOT_INITIALIZED),
    RESULT_NAME(CUPTI_ERROR_HARDWARE_BUSY),
    RESULT_NAME(CUPTI_ERROR_NOT_SUPPORTED),
    RESULT_NAME(CUPTI_ERROR_INSUFFICIENT_PRIVILEGES),
    RESULT_NAME(CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED),
    RESULT_NAME(CUPTI_ERROR_VIRTUALIZED_DEVICE_INSUFFICIENT_PRIVILEGES),
    RESULT_NAME(CUPTI_ERROR_UNKNOWN),
};

#define subscriber_for_each(each)                                                                  \
    for (CUpti_SubscriberHandle each = subscribers; each < subscribers + COUNT_OF(subscribers);    \
         each++)                                                                                   \
        if (each->active)

static bool wants(CUpti_CallbackDomain domain, CUpti_CallbackId id)
{
    subscriber_for_each(subscriber) {
        if (subscriber->enabled[domain][id])
            return true;
    }
    return domain == CUPTI_CB_DOMAIN_DRIVER_API && calls_are_recorded();
}

static void deliver(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *data)
{
    bool is_recorded = domain == CUPTI_CB_DOMAIN_DRIVER_API && calls_are_recorded();
    subscriber_for_each(subscriber) {
        if (subscriber->enabled[domain][id])
            subscriber->callback(subscriber->data, domain, id, data);
    }
    if (is_recorded)
        record_call(id, data);
}

bool subscribers_share(void)
{
    return is_shared;
}

static CUptiResult subscribe(CUpti_SubscriberHandle *out, CUpti_CallbackFunc callback, void *data,
                             bool allows_others)
{
    static const struct fake_observer observer = {wants, deliver};
    size_t count = 0;
    subscriber_for_each(subscriber)
        count++;
    if (getenv("FAKE_CUPTI_TAKEN") || (count && !(is_shared && allows_others)) ||
        count == COUNT_OF(subscribers) || !fake_set_observer(&observer))
        return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
    static bool was_ever_alone;
    if (allows_others && was_ever_alone)
        return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
    was_ever_alone = !allows_others;
    is_shared = allows_others;
    for (*out = subscribers; (*out)->active; ++*out)
        continue;
    (*out)->callback = callback;
    (*out)->data = data;
    (*out)->active = true;
    return CUPTI_SUCCESS;
}

/* As in CUPTI 13.0, the older function enters the newer one. */
FAKE_EXPORT CUptiResult cuptiSubscribe(CUpti_SubscriberHandle *out, CUpti_CallbackFunc callback,
                                       void *data)
{
    fake_subscribe_v2 *volatile newer = subscribe_v2;
    return out ? newer(out, callback, data, NULL) : CUPTI_ERROR_INVALID_PARAMETER;
}

CUptiResult subscribe_v2(CUpti_SubscriberHandle *out, CUpti_CallbackFunc callback, void *data,
                         struct fake_subscriber_options *options)
{
    CUptiResult refusal = options ? injected_refusal("cuptiSubscribe_v2") : CUPTI_SUCCESS;
    if (refusal != CUPTI_SUCCESS)
        return refusal;
    uint32_t version;
    cuptiGetVersion(&version);
    return subscribe(out, callback, data, version >= 130300 && options && options->allows_others);
}

FAKE_EXPORT CUptiResult cuptiEnableCallback(uint32_t enable, CUpti_SubscriberHandle subscriber,
                                            CUpti_CallbackDomain domain, CUpti_CallbackId id)
{
    if (!subscriber || !subscriber->active || domain >= CUPTI_CB_DOMAIN_SIZE ||
        id >= FAKE_CBID_COUNT)
        return CUPTI_ERROR_INVALID_PARAMETER;
    subscriber->enabled[domain][id] = enable;
    return CUPTI_SUCCESS;
}

FAKE_EXPORT CUptiResult cuptiEnableDomain(uint32_t enable, CUpti_SubscriberHandle subscriber,
                                          CUpti_CallbackDomain domain)
{
    CUptiResult result = CUPTI_SUCCESS;
    for (CUpti_CallbackId id = 0; id < FAKE_CBID_COUNT && result == CUPTI_SUCCESS; id++)
        result = cuptiEnableCallback(enable, subscriber, domain, id);
    return result;
}

FAKE_EXPORT CUptiResult cuptiEnableAllDomains(uint32_t enable, CUpti_SubscriberHandle subscriber)
{
    CUptiResult result = CUPTI_SUCCESS;
    for (unsigned domain = 0; domain < CUPTI_CB_DOMAIN_SIZE && result == CUPTI_SUCCESS; domain++)
        result = cuptiEnableDomain(enable, subscriber, domain);
    return result;
}

FAKE_EXPORT CUptiResult cuptiUnsubscribe(CUpti_SubscriberHandle subscriber)
{
    if (!subscriber || !subscriber->active)
        return CUPTI_ERROR_INVALID_PARAMETER;
    cuptiEnableAllDomains(false, subscriber);
    subscriber->active = false;
    return CUPTI_SUCCESS;
}

FAKE_EXPORT CUptiResult cuptiFinalize(void)
{
    subscriber_for_each(subscriber)
        cuptiUnsubscribe(subscriber);
    for (CUpti_ActivityKind kind = 0; kind < CUPTI_ACTIVITY_KIND_COUNT; kind++)
        cuptiActivityDisable(kind);
    return CUPTI_SUCCESS;
}

void fake_cupti_fail(void)
{
    CUpti_StateData state = {.notification = {CUPTI_ERROR_UNKNOWN, "an internal error"}};
    if (wants(CUPTI_CB_DOMAIN_STATE, CUPTI_CBID_STATE_FATAL_ERROR))
        deliver(CUPTI_CB_DOMAIN_STATE, CUPTI_CBID_STATE_FATAL_ERROR, &state);
    subscriber_for_each(subscriber)
        cuptiUnsubscribe(subscriber);
}

FAKE_EXPORT CUptiResult cuptiGetCallbackName(CUpti_CallbackDomain domain, uint32_t id,
                                             const char **name)
{
    uint32_t known = getenv("FAKE_CUPTI_VERSION") ? FAKE_CBID_FUTURE_LAUNCH : FAKE_CBID_COUNT;
    if (domain != CUPTI_CB_DOMAIN_DRIVER_API || id >= known || !call_names[id])
        return CUPTI_ERROR_INVALID_PARAMETER;
    *name = call_names[id];
    return CUPTI_SUCCESS;
}

FAKE_EXPORT CUptiResult cuptiGetResultString(CUptiResult result, const char **name)
{
    for (size_t i = 0; i < COUNT_OF(result_names); i++) {
        if (result_names[i].result == result) {
            *name = result_names[i].name;
            return CUPTI_SUCCESS;
        }
    }
    return CUPTI_ERROR_INVALID_PARAMETER;
}

FAKE_EXPORT CUptiResult cuptiGetVersion(uint32_t *version)
{
    const char *older = getenv("FAKE_CUPTI_VERSION");
    *version = older ? (uint32_t)strtoul(older, NULL, 10) : 130001;
    return CUPTI_SUCCESS;
}

FAKE_EXPORT CUptiResult cuptiGetStreamIdEx(CUcontext context, CUstream stream, uint8_t per_thread,
                                           uint32_t *id)
{
    *id = fake_stream_id(context, stream, per_thread);
    return *id ? CUPTI_SUCCESS : CUPTI_ERROR_INVALID_STREAM;
}

FAKE_EXPORT CUptiResult cuptiGetContextId(CUcontext context, uint32_t *id)
{
    *id = fake_context_id(context);
    return *id ? CUPTI_SUCCESS : CUPTI_ERROR_INVALID_CONTEXT;
}

FAKE_EXPORT CUptiResult cuptiGetGraphNodeId(CUgraphNode node, uint64_t *id)
{
    if (!node)
        return CUPTI_ERROR_INVALID_PARAMETER;
    *id = fake_node_id(node);
    return CUPTI_SUCCESS;
}
