/* The operations that nothing proves finished or not started. Private to analysis. */
#ifndef GTRACE_ANALYZE_BLAME_CANDIDATES_H
#define GTRACE_ANALYZE_BLAME_CANDIDATES_H

#include "analyze/blame/suspect.h"

/* Why the candidates may be more, or other, than what was really running. */
struct doubts {
    bool late;           /* a stream has several candidates for want of a fresh look at it */
    bool unknown_work;   /* a candidate is of no known kind */
    bool unmarked_graph; /* a candidate is, or is in, a graph that has no markers */
    const char *unmarked_because;
    bool device_launch; /* a candidate may have launched a graph from the GPU */
    bool long_finished; /* only the instruction speaks for the candidate, against its stream */
};

/* Fills in blame->suspects, unranked. O(n log n). */
struct doubts candidates_find(struct blame *blame, const struct trace_incident *incident,
                              enum gtrace_markers markers, bool trusts_freeze, struct arena *arena);

#endif
