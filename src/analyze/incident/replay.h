/* How far a graph's replay got, by its markers. Private to analysis. */
#ifndef GTRACE_ANALYZE_INCIDENT_REPLAY_H
#define GTRACE_ANALYZE_INCIDENT_REPLAY_H

#include "trace/model.h"

enum node_state {
    NODE_MAY_RUN,
    NODE_FINISHED,
    NODE_NOT_STARTED,
};

struct replay_progress {
    const uint8_t *states; /* enum node_state, by node; NULL when the arena refused */
    bool unfinished;       /* a marker is still to come, so the stream is held up */
    uint32_t work_count;   /* nodes that have a number */
};

/* For the replay that began last. In an unmarked graph every node may run. Linear. */
struct replay_progress replay_progress(const struct trace_graph *graph, struct arena *arena);

#endif
