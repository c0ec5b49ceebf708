/* Where graph nodes and graphs came from. Thread-safe, and makes no CUDA call. */
#ifndef GTRACE_RECORD_STATE_GRAPH_ORIGINS_H
#define GTRACE_RECORD_STATE_GRAPH_ORIGINS_H

#include "record/stack/site.h"

#include <cuda.h>

/* The site that captured or added it. Keeps a reference of its own. NULL forgets the node. */
void origin_set(CUgraphNode node, struct site *site);

/* Gives a reference, or NULL. */
struct site *origin_get(CUgraphNode node);

/* Whether a graph has been given to a child node of another, or got from one. */
void origin_set_child(CUgraph graph, bool is_child);
bool origin_is_child(CUgraph graph);

#endif
