/* gtrace's place as CUPTI's one subscriber. Thread-safe. */
#ifndef GTRACE_RECORD_CUPTI_SUBSCRIPTION_H
#define GTRACE_RECORD_CUPTI_SUBSCRIPTION_H

#include <stdbool.h>

/* Takes the place, with no callback on yet. False, after a notice, if it is refused. */
bool subscription_open(void);

/* Turns the callbacks on. */
void subscription_enable(void);

bool subscription_is_active(void);

/* Turns the frequent getters' callbacks on or off. Cheap when nothing changes. */
void subscription_trace_getters(bool on);

/* Gives CUPTI up for good, unless that could harm the application. */
void subscription_hand_over(void);

/* In a forked child: callbacks do nothing from now on. Async-signal-safe. */
void subscription_abandon(void);

#endif
