/*
 * Marker nodes, which are in the application's graph only during the call that compiles it. The
 * driver pairs the nodes of an update by the order of edges and of last nodes, so removing the
 * markers has to leave those orders as they were.
 */
#ifndef GTRACE_RECORD_PROGRESS_GRAPH_MARKERS_H
#define GTRACE_RECORD_PROGRESS_GRAPH_MARKERS_H

#include "record/state/graph/layout.h"

struct marker {
    CUgraphNode node;
    CUgraphNode follows; /* NULL for the opening marker */
    CUgraphNode cut_off; /* the node whose edge from `follows` it stands in for, or NULL */
};

/* All zeros is none. */
struct markers {
    struct arena arena;
    CUgraph graph;
    ARRAY(struct marker) added;
    CUgraphNode *roots; /* as the driver listed them */
    size_t root_count;
};

/* Why the graph cannot be marked, or NULL. Gives the context of its first kernel. */
const char *markers_obstacle(const struct graph_layout *layout, struct context **context);

/* About how much GPU memory its markers would take. */
uint64_t markers_cost(const struct graph_layout *layout);

/*
 * Chooses which nodes of the layout to mark, and marks them. They report to the slots of `whole`.
 * On failure the graph is unchanged.
 */
bool markers_insert(struct markers *markers, struct graph_layout *layout,
                    const struct graph_layout *whole);

/* Replaces a marker that the driver names in an error with the application's node. Takes NULL. */
void markers_translate(const struct markers *markers, CUgraphNode *node);

void markers_remove(struct markers *markers);

/* Whether any graph has been given markers. Thread-safe. */
bool markers_were_used(void);

#endif
