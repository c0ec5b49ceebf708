/*
 * gtrace's place as CUPTI's subscriber, which its users share. A callback is on while any of them
 * wants it. Thread-safe.
 */
#ifndef GTRACE_RECORD_CUPTI_SUBSCRIBER_H
#define GTRACE_RECORD_CUPTI_SUBSCRIBER_H

#include "record/calls/catalogue.h"

#include <cupti.h>
#include <stdatomic.h>
#include <stdbool.h>

enum callback_user {
    USER_RECORDER = 1 << 0,
    USER_GETTERS = 1 << 1,
    USER_GUEST = 1 << 2,  /* another profiler */
    USER_FILTER = 1 << 3, /* what keeps gtrace's calls out of that one's records */
};

extern atomic_bool subscriber_shared_ids[CATALOGUE_SIZE];

/* Whether any user but the recorder has ever asked for this id, in any domain. Cheap enough for a
 * launch. */
static inline bool subscriber_may_share(CUpti_CallbackId id)
{
    return subscriber_shared_ids[id % CATALOGUE_SIZE];
}

/*
 * Takes the place for the recorder, with no callback on. `leave` is called when a rival asks CUPTI
 * for the place, and gives whether the recorder has left it.
 */
CUptiResult subscriber_open(CUpti_CallbackFunc callback, bool (*leave)(void));

/* CUPTI's two ways to subscribe, for a rival: a profiler that cannot be a guest. */
struct subscriber_options;
CUptiResult subscriber_admit(CUpti_SubscriberHandle *rival, CUpti_CallbackFunc callback,
                             void *data);
CUptiResult subscriber_admit_v2(CUpti_SubscriberHandle *rival, CUpti_CallbackFunc callback,
                                void *data, struct subscriber_options *options);

/* Whether CUPTI itself lets others subscribe. It then refuses the older activity calls. */
bool subscriber_is_one_of_many(void);

CUpti_SubscriberHandle subscriber_handle(void);

/* False once the place has been given up. */
bool subscriber_is_open(void);
bool subscriber_join(enum callback_user user);

/* Turns the user's callbacks off. The last to leave gives the place up. */
void subscriber_leave(enum callback_user user);

CUptiResult subscriber_enable(enum callback_user user, bool on, CUpti_CallbackDomain domain,
                              CUpti_CallbackId id);
CUptiResult subscriber_enable_domain(enum callback_user user, bool on, CUpti_CallbackDomain domain);

/* Takes no lock. */
bool subscriber_wants(enum callback_user user, CUpti_CallbackDomain domain, CUpti_CallbackId id);

#endif
