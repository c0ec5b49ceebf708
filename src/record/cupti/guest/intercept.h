/* Makes other profilers gtrace's guests, by redirecting their calls to CUPTI. */
#ifndef GTRACE_RECORD_CUPTI_GUEST_INTERCEPT_H
#define GTRACE_RECORD_CUPTI_GUEST_INTERCEPT_H

#include "record/adapters/profiler_conflict.h"
#include "record/host/adapter.h"

/* Defined where the adapters are wired. Ends with NULL. */
extern struct profiler *const guest_profilers[];

extern const struct adapter guest_adapter;

#endif
