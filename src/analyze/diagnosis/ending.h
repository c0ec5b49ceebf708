/* How a process ended, or where it stood when it was last heard from. Pure. */
#ifndef GTRACE_ANALYZE_DIAGNOSIS_ENDING_H
#define GTRACE_ANALYZE_DIAGNOSIS_ENDING_H

#include "trace/model.h"

/* Standing still for less than this is no news. */
#define STUCK_AFTER_NS (3 * NS_PER_SECOND)

/* All zeros is a process of which nothing is known but that it had no trouble. */
struct ending {
    const struct trace_incident *incident;   /* that holds the exception and the stacks, or NULL */
    const struct trace_exception *exception; /* may be NULL */
    bool is_interrupt;                       /* the exception is Ctrl-C's */
    bool is_from_peers; /* it is one that a rank or a launcher gets when another is late or gone */
    uint32_t status;    /* of its exit; 0 too if that is not known */
    uint64_t time_ns;   /* of the exception, or else when it was last heard from */

    /* By then, and 0 if less than STUCK_AFTER_NS. */
    uint64_t quiet_ns;              /* with no CUDA call */
    uint64_t stalled_ns;            /* of a stream, short of a hang */
    const struct trace_stack *lead; /* may be NULL */
};

/* The incident is the trace's last, and may be NULL. */
struct ending ending_find(const struct trace_status *status, const struct trace_incident *incident);

static inline bool ending_is_failure(const struct ending *ending)
{
    return !ending->is_interrupt && (ending->exception || ending->status);
}

static inline bool ending_is_stuck(const struct ending *ending)
{
    return ending->quiet_ns || ending->stalled_ns;
}

/* Where the exception was raised, or else where the leading thread stood. May be 0. */
uint32_t ending_site(const struct ending *ending);

/* Equal for sites that have the same Python frames, in any trace. */
uint64_t python_stack_key(const struct trace_dictionary *dictionary, uint32_t site);

#endif
