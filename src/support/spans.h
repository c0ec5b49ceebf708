/* Sets of addresses, as lists of ranges. Not thread-safe. */
#ifndef GTRACE_SUPPORT_SPANS_H
#define GTRACE_SUPPORT_SPANS_H

#include "support/array.h"

struct span {
    uint64_t start;
    uint64_t end;
};

/* In rising order, and none touch. All zeros is empty. */
typedef ARRAY(struct span) span_set;

/* Adds nothing for an empty range, or when the arena refuses. */
void spans_add(span_set *set, uint64_t start, uint64_t end, struct arena *arena);

/* The first part of the range that is in the set. Empty, and at `end`, if none is. */
struct span spans_next(const span_set *set, uint64_t start, uint64_t end);

/* The first part of the range that is not in the set. Likewise. */
struct span spans_next_gap(const span_set *set, uint64_t start, uint64_t end);

/* How many bytes of the range are in the set. */
uint64_t spans_overlap(const span_set *set, uint64_t start, uint64_t end);

/* Each range widened to multiples of the unit. */
span_set spans_rounded(const span_set *set, uint64_t unit, struct arena *arena);

/* Visits what `next`, which is one of the two above, finds in a range. */
#define spans_for_each(part, next, set, from, to)                                                  \
    for (struct span part = next(set, from, to); part.start < part.end;                            \
         part = next(set, part.end, to))

#endif
