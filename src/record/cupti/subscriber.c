#include "record/cupti/subscriber.h"

#include "record/cuda/driver.h"
#include "record/host/libraries.h"
#include "record/host/locks.h"
#include "symbols/imports.h"

#include <stdatomic.h>

enum {
    MAX_DOMAINS = 16,
    FIRST_SHARING_RELEASE = 13030,
};

/* CUpti_SubscriberParams as of CUDA 13.3. */
struct subscriber_options {
    size_t size;
    const char *name;
    char *rival_name;
    size_t rival_name_size;
    uint8_t allows_others;
    uint8_t padding[7];
};

static struct {
    __typeof__(cuptiSubscribe) *subscribe;
    CUptiResult (*subscribe_v2)(CUpti_SubscriberHandle *, CUpti_CallbackFunc, void *,
                                struct subscriber_options *);
    __typeof__(cuptiUnsubscribe) *unsubscribe;
    __typeof__(cuptiEnableCallback) *enable;
    __typeof__(cuptiEnableDomain) *enable_domain;
} cupti;

atomic_bool subscriber_shared_ids[CATALOGUE_SIZE];

static struct mutex lock = MUTEX_INIT(RANK_SUBSCRIBER); /* CUPTI wants changes made in turn */
static CUpti_SubscriberHandle handle;
static bool is_one_of_many;
/* Both are sets of enum callback_user. */
static atomic_uint users;
static _Atomic uint8_t wanted_by[MAX_DOMAINS][CATALOGUE_SIZE];

static bool (*step_aside)(void);
static struct diversion old_entry, new_entry; /* of cuptiSubscribe and cuptiSubscribe_v2 */

/* A profiler may still call in a forked child, where the lock's holder is gone. */
static void reset_lock(void)
{
    pthread_mutex_init(&lock.raw, NULL);
}

static bool subscribe_as_one_of_many(CUpti_CallbackFunc callback)
{
    struct subscriber_options options = {sizeof(options), "gtrace", .allows_others = 1};
    is_one_of_many = cupti.subscribe_v2(&handle, callback, NULL, &options) == CUPTI_SUCCESS;
    return is_one_of_many;
}

/*
 * CUPTI's own sharing shuts out every client of the older calls, as PyTorch and JAX are. So it is
 * used only for a client that has no other way, or that came first.
 */
static CUptiResult subscribe(CUpti_CallbackFunc callback)
{
    bool can_share = cupti.subscribe_v2 && driver.common_release >= FIRST_SHARING_RELEASE;
    if (can_share && libraries_import("cuptiSubscribe_v2") && !libraries_import("cuptiSubscribe") &&
        subscribe_as_one_of_many(callback))
        return CUPTI_SUCCESS;
    CUptiResult result = cupti.subscribe(&handle, callback, NULL);
    bool is_taken = result == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
    return can_share && is_taken && subscribe_as_one_of_many(callback) ? CUPTI_SUCCESS : result;
}

/* A guest keeps its place, as it would without gtrace. */
static bool make_way(void)
{
    return !(users & USER_GUEST) && (!users || step_aside());
}

/* For those who call with an address that they took before gtrace could answer for it. */
static void divert_entries(void)
{
    function_divert(&old_entry, cupti.subscribe, subscriber_admit);
    function_divert(&new_entry, cupti.subscribe_v2, subscriber_admit_v2);
}

/* Always both, since CUPTI's older function may call its newer one. */
static bool restore_entries(void)
{
    return function_restore(&old_entry) && function_restore(&new_entry);
}

CUptiResult subscriber_admit(CUpti_SubscriberHandle *rival, CUpti_CallbackFunc callback, void *data)
{
    if (!make_way())
        return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
    HOLD(&lock);
    if (!restore_entries())
        return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
    CUptiResult result = cupti.subscribe(rival, callback, data);
    divert_entries();
    return result;
}

/*
 * The first subscriber settles whether CUPTI is shared, and that outlasts it. So a rival that would
 * share subscribes alone if gtrace did, this time and every later one.
 */
CUptiResult subscriber_admit_v2(CUpti_SubscriberHandle *rival, CUpti_CallbackFunc callback,
                                void *data, struct subscriber_options *options)
{
    if (!cupti.subscribe_v2)
        return subscriber_admit(rival, callback, data);
    bool would_share = options &&
                       options->size > offsetof(struct subscriber_options, allows_others) &&
                       options->allows_others;
    if (!(would_share && is_one_of_many) && !make_way())
        return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
    struct subscriber_options alone = {.size = sizeof(alone)};
    if (would_share && !is_one_of_many) {
        alone.name = options->name;
        alone.rival_name = options->rival_name;
        alone.rival_name_size = options->rival_name_size;
        options = &alone;
    }
    HOLD(&lock);
    if (!restore_entries())
        return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
    CUptiResult result = cupti.subscribe_v2(rival, callback, data, options);
    divert_entries();
    return result;
}

CUptiResult subscriber_open(CUpti_CallbackFunc callback, bool (*leave)(void))
{
    cupti.subscribe = driver_cupti_symbol("cuptiSubscribe");
    cupti.subscribe_v2 = driver_cupti_symbol("cuptiSubscribe_v2");
    cupti.unsubscribe = driver_cupti_symbol("cuptiUnsubscribe");
    cupti.enable = driver_cupti_symbol("cuptiEnableCallback");
    cupti.enable_domain = driver_cupti_symbol("cuptiEnableDomain");
    pthread_atfork(NULL, NULL, reset_lock);
    CUptiResult result = subscribe(callback);
    if (result != CUPTI_SUCCESS)
        return result;
    users = USER_RECORDER;
    step_aside = leave;
    divert_entries();
    return result;
}

bool subscriber_is_one_of_many(void)
{
    return is_one_of_many;
}

CUpti_SubscriberHandle subscriber_handle(void)
{
    return handle;
}

bool subscriber_is_open(void)
{
    return users;
}

bool subscriber_join(enum callback_user user)
{
    HOLD(&lock);
    if (users)
        users |= user;
    return users;
}

static bool is_in_range(CUpti_CallbackDomain domain, CUpti_CallbackId id)
{
    return (unsigned)domain < MAX_DOMAINS && id < CATALOGUE_SIZE;
}

bool subscriber_wants(enum callback_user user, CUpti_CallbackDomain domain, CUpti_CallbackId id)
{
    return is_in_range(domain, id) && (wanted_by[domain][id] & user);
}

static CUptiResult turn_off(enum callback_user user, CUpti_CallbackDomain domain,
                            CUpti_CallbackId id)
{
    wanted_by[domain][id] &= (uint8_t)~user;
    return wanted_by[domain][id] ? CUPTI_SUCCESS : cupti.enable(false, handle, domain, id);
}

/* One by one, so that the others' callbacks are never off for a moment. */
static void turn_domain_off(enum callback_user user, CUpti_CallbackDomain domain)
{
    for (CUpti_CallbackId id = 0; id < CATALOGUE_SIZE; id++) {
        if (wanted_by[domain][id] & user)
            turn_off(user, domain, id);
    }
}

void subscriber_leave(enum callback_user user)
{
    HOLD(&lock);
    if (!(users & user))
        return;
    for (unsigned domain = 0; domain < MAX_DOMAINS; domain++)
        turn_domain_off(user, domain);
    users &= ~(unsigned)user;
    if (!users && cupti.unsubscribe)
        cupti.unsubscribe(handle);
}

CUptiResult subscriber_enable(enum callback_user user, bool on, CUpti_CallbackDomain domain,
                              CUpti_CallbackId id)
{
    HOLD(&lock);
    if (!users || !is_in_range(domain, id))
        return CUPTI_ERROR_INVALID_PARAMETER;
    if (!on)
        return turn_off(user, domain, id);
    if (user != USER_RECORDER)
        subscriber_shared_ids[id] = true;
    CUptiResult result = cupti.enable(true, handle, domain, id);
    if (result == CUPTI_SUCCESS)
        wanted_by[domain][id] |= (uint8_t)user;
    return result;
}

CUptiResult subscriber_enable_domain(enum callback_user user, bool on, CUpti_CallbackDomain domain)
{
    HOLD(&lock);
    if (!users || !is_in_range(domain, 0) || !cupti.enable_domain)
        return CUPTI_ERROR_INVALID_PARAMETER;
    if (!on) {
        turn_domain_off(user, domain);
        return CUPTI_SUCCESS;
    }
    for (CUpti_CallbackId id = 0; user != USER_RECORDER && id < CATALOGUE_SIZE; id++)
        subscriber_shared_ids[id] = true;
    CUptiResult result = cupti.enable_domain(true, handle, domain);
    for (CUpti_CallbackId id = 0; result == CUPTI_SUCCESS && id < CATALOGUE_SIZE; id++)
        wanted_by[domain][id] |= (uint8_t)user;
    return result;
}
