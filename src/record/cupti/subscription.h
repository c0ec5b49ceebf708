/* The callbacks that the recorder asks CUPTI for, and where each goes. Thread-safe. */
#ifndef GTRACE_RECORD_CUPTI_SUBSCRIPTION_H
#define GTRACE_RECORD_CUPTI_SUBSCRIPTION_H

#include <stdbool.h>

/* Subscribes, with no callback on yet. False, after a notice, if it is refused or would do harm. */
bool subscription_open(void);

/* Turns the callbacks on. */
void subscription_enable(void);

#endif
