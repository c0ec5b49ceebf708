/* Makes other profilers gtrace's guests, by redirecting their calls to CUPTI. */
#ifndef GTRACE_RECORD_CUPTI_GUEST_INTERCEPT_H
#define GTRACE_RECORD_CUPTI_GUEST_INTERCEPT_H

#include "record/adapters/profiler_conflict.h"

/* Defined where the adapters are wired. Ends with NULL. */
extern struct profiler *const guest_profilers[];

/* Inside cuInit, once calls are traced. */
void intercept_start(void);

#endif
