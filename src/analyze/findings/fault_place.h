/* Where the address that the driver recorded lies, among the work's buffers and freed memory. */
#ifndef GTRACE_ANALYZE_FINDINGS_FAULT_PLACE_H
#define GTRACE_ANALYZE_FINDINGS_FAULT_PLACE_H

#include "analyze/incident/work.h"

enum place_kind {
    PLACE_UNKNOWN,
    PLACE_AT_POINTER, /* where an argument points that is no live buffer's */
    PLACE_NEAR_NULL,
    PLACE_GIVEN_FREED, /* in freed or unmapped memory that the argument points to */
    PLACE_FREED,       /* in such memory, which no argument points to */
    PLACE_INSIDE,      /* the rest are by the argument's buffer */
    PLACE_OVERFLOWED,  /* 2^32 elements below one that a signed 32-bit offset cannot reach */
    PLACE_WRAPPED,     /* 2^32 elements above one just before it, as for an unsigned -1 */
    PLACE_LEAST_INT,   /* 2^31 elements below it */
    PLACE_PAST_END,
    PLACE_BEFORE_START,
};

struct fault_place {
    enum place_kind kind;
    struct argument argument;
    uint32_t site; /* that made the buffer; 0 inside a pool */
    uint64_t size; /* of the buffer; 0 inside a pool, where it is taken to end at the argument */
    uint64_t distance; /* in bytes, from the nearer end, or from the start if it is inside */
    uint32_t element_size;
    bool is_remote; /* other buffers are about as near, so this one tells nothing */
    const struct trace_allocation *freed;
    uint32_t freed_site;
};

/* The work may be NULL, where no suspect stands out. */
struct fault_place fault_place_find(struct incident_index *index, const struct work *work);

/* Whether a 32-bit offset cannot reach all of one of its buffers. */
bool work_has_big_buffer(const struct work *work);

#endif
