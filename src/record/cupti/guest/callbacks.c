#include "record/cupti/guest/callbacks.h"

#include "record/cupti/guest/real.h"
#include "record/cupti/subscriber.h"
#include "support/compiler.h"

#include <stdatomic.h>

/* Used in turn, since a callback may still be running when the next one subscribes. */
static struct guest {
    CUpti_CallbackFunc callback;
    void *data;
} guests[8];

static atomic_bool is_taken; /* its holder alone may use `subscriptions` */
static size_t subscriptions;
static const struct guest *_Atomic current;

CUptiResult guest_subscribe(CUpti_SubscriberHandle *handle, CUpti_CallbackFunc callback, void *data)
{
    if (!handle)
        return CUPTI_ERROR_INVALID_PARAMETER;
    if (atomic_exchange(&is_taken, true))
        return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
    if (!subscriber_join(USER_GUEST)) {
        is_taken = false;
        return subscriber_admit(handle, callback, data);
    }
    struct guest *guest = &guests[subscriptions++ % COUNT_OF(guests)];
    *guest = (struct guest){callback, data};
    current = guest;
    /* The real one, so that a call that gtrace does not answer cannot crash on it. */
    *handle = subscriber_handle();
    return CUPTI_SUCCESS;
}

void guest_end_callbacks(void)
{
    if (!atomic_exchange(&current, NULL))
        return;
    subscriber_leave(USER_GUEST);
    is_taken = false;
}

static bool is_current(CUpti_SubscriberHandle handle)
{
    return current && handle == subscriber_handle();
}

CUptiResult guest_unsubscribe(CUpti_SubscriberHandle handle)
{
    if (!subscriber_is_open())
        return real.cuptiUnsubscribe(handle);
    if (!is_current(handle))
        return CUPTI_ERROR_INVALID_PARAMETER;
    guest_end_callbacks();
    return CUPTI_SUCCESS;
}

CUptiResult guest_enable_callback(uint32_t on, CUpti_SubscriberHandle handle,
                                  CUpti_CallbackDomain domain, CUpti_CallbackId id)
{
    if (!subscriber_is_open())
        return real.cuptiEnableCallback(on, handle, domain, id);
    return is_current(handle) ? subscriber_enable(USER_GUEST, on, domain, id)
                              : CUPTI_ERROR_INVALID_PARAMETER;
}

CUptiResult guest_enable_domain(uint32_t on, CUpti_SubscriberHandle handle,
                                CUpti_CallbackDomain domain)
{
    if (!subscriber_is_open())
        return real.cuptiEnableDomain(on, handle, domain);
    return is_current(handle) ? subscriber_enable_domain(USER_GUEST, on, domain)
                              : CUPTI_ERROR_INVALID_PARAMETER;
}

CUptiResult guest_enable_all_domains(uint32_t on, CUpti_SubscriberHandle handle)
{
    if (!subscriber_is_open())
        return real.cuptiEnableAllDomains(on, handle);
    if (!is_current(handle))
        return CUPTI_ERROR_INVALID_PARAMETER;
    for (unsigned domain = CUPTI_CB_DOMAIN_DRIVER_API; domain < CUPTI_CB_DOMAIN_SIZE; domain++)
        subscriber_enable_domain(USER_GUEST, on, domain);
    return CUPTI_SUCCESS;
}

void guest_call_back(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *data)
{
    const struct guest *guest = current;
    if (guest && guest->callback && subscriber_wants(USER_GUEST, domain, id))
        guest->callback(guest->data, domain, id, data);
}
