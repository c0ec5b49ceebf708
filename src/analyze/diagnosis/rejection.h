/* The error that was not sticky, but cost the program work: a call that CUDA rejected. */
#ifndef GTRACE_ANALYZE_DIAGNOSIS_REJECTION_H
#define GTRACE_ANALYZE_DIAGNOSIS_REJECTION_H

#include "analyze/usage/summary.h"

enum rejection_kind {
    REJECTION_NONE,
    REJECTION_BROKEN_CAPTURE,
    REJECTION_REFUSED_LAUNCH,
    REJECTION_REFUSED_WORK, /* a copy, a memset or a graph's replay */
    REJECTION_NO_IMAGE,
    REJECTION_FORKED_CHILD,
};

/* Ids are in the summary's dictionary. */
struct rejection {
    enum rejection_kind kind;
    const struct trace_error_total *error;
    struct trace_error_detail detail; /* has a signature even if the trace has no detail */
    uint64_t count;                   /* of calls; of launches that never ran; or of children */
};

/* The latest such error, or kind NONE. The summary may be NULL. */
struct rejection rejection_find(const struct summary *summary);

/* False for an error that the rejection accounts for, and for one that a library provoked. */
bool error_is_other_news(const struct summary *summary, const struct rejection *rejection,
                         const struct trace_error_total *error);

/* The stable name used in JSON, such as "broken-capture". */
const char *rejection_kind_name(enum rejection_kind kind);

#endif
