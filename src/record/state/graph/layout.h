/* The shape of a graph: its nodes, flattened and in an order that its edges allow. */
#ifndef GTRACE_RECORD_STATE_GRAPH_LAYOUT_H
#define GTRACE_RECORD_STATE_GRAPH_LAYOUT_H

#include "record/state/context.h"
#include "trace/model.h"

struct graph_link {
    CUgraphNode handle;
    CUgraphNodeType type;
    trace_ids direct; /* what it follows over ordinary edges of its own graph */
    trace_ids after;  /* as in struct trace_node */
    trace_ids beside;
    trace_ids launched_after;
    uint32_t dependencies; /* how many edges of its own graph lead to it, and from it */
    uint32_t dependents;
    uint32_t number;
    uint32_t contained; /* a child graph's nodes, which come just before it */
    bool overlapped;    /* an edge lets a later node start early, which a marker would undo */
    bool marked;
};

/* A marked graph's slots in pinned memory are a 32-bit counter, and then a flag for each node. */
enum {
    MARKER_FLAGS_OFFSET = 8
};

/* Unchanged once it is shared, and counted by reference. */
struct graph_layout {
    atomic_uint references;
    struct arena arena;
    ARRAY(struct graph_link) links;
    CUgraph graph; /* good only during the call that compiles it */
    const char *unmarked_because;
    bool markable; /* as in struct trace_graph */
    bool device_launchable;
    struct context *context;
    struct pinned_range slots; /* none unless it is marked */
};

/*
 * The order is that of a search from the last nodes back along each node's dependencies. The driver
 * pairs nodes that way for an update, so graphs that it accepts for each other get the same
 * indices. NULL if the graph cannot be read.
 */
struct graph_layout *graph_layout_read(CUgraph graph);

/* Takes NULL. Thread-safe. */
void graph_layout_release(struct graph_layout *layout);

/* Whether it has a node that does more than order others. */
bool graph_layout_has_work(const struct graph_layout *layout);

/* Whether two of its nodes may be able to run side by side. */
bool graph_layout_has_branches(const struct graph_layout *layout);

/* Whether the part's edges are those of the whole's nodes from `first` on. */
bool graph_layout_matches(const struct graph_layout *whole, size_t first,
                          const struct graph_layout *part);

/* What nodes of this type do. */
enum gtrace_kind graph_node_kind(CUgraphNodeType type);

#endif
