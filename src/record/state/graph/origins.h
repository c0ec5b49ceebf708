/* Where graph nodes and graphs came from. Thread-safe, and makes no CUDA call. */
#ifndef GTRACE_RECORD_STATE_GRAPH_ORIGINS_H
#define GTRACE_RECORD_STATE_GRAPH_ORIGINS_H

#include "record/stack/site.h"

#include <cuda.h>

struct node_origin {
    struct site *site;    /* that captured or added it; may be NULL */
    uint64_t captured_ns; /* these two as in struct trace_node */
    uint64_t capture_ns;
};

/* Keeps a reference of its own to the site. */
void origin_set(CUgraphNode node, struct node_origin origin);
void origin_forget(CUgraphNode node);

/* Gives a reference to the site. All zeros for an unknown node. */
struct node_origin origin_get(CUgraphNode node);

/* Whether a graph has been given to a child node of another, or got from one. */
void origin_set_child(CUgraph graph, bool is_child);
bool origin_is_child(CUgraph graph);

#endif
