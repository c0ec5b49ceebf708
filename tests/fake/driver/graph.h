/* Graphs as data. An executable graph is a private clone of one. */
#ifndef GTRACE_FAKE_DRIVER_GRAPH_H
#define GTRACE_FAKE_DRIVER_GRAPH_H

#include "action.h"

struct edge {
    CUgraphNode from;
    CUgraphEdgeData data;
};

struct CUgraphNode_st {
    uint64_t id;
    uint64_t original_id; /* of the node that it was cloned from */
    CUgraph graph;
    struct action action;
    CUgraph child;
    bool disabled;
    struct list edges; /* those that lead to it, in the order they were added */
    size_t successor_count;
    uint64_t rooted;   /* when it last became a root: later ones are listed first */
    CUcontext context; /* the current one as it was added */
    int priority;
    void *parameters[FAKE_MAX_PARAMETERS]; /* lent out by cuGraphKernelNodeGetParams */
    CUgraphNode copy;                      /* scratch for cloning */
    struct task *task;                     /* scratch for launching */
};

struct CUgraph_st {
    uint32_t id;
    uint32_t nodes_created;
    struct list nodes;
};

CUgraph graph_create(void);
CUgraph graph_clone(CUgraph original);
void graph_destroy(CUgraph graph);

/* Such a graph cannot be cloned or nested, nor lose a node or an edge. */
bool graph_owns_memory(CUgraph graph);

/* The child, which may be NULL, is cloned. */
CUgraphNode graph_add_node(CUgraph graph, const struct action *action, CUgraph child);
void graph_remove_node(CUgraphNode node);
CUgraphNodeType graph_node_type(CUgraphNode node);

/* NULL data makes an ordinary edge. */
CUresult graph_add_edge(CUgraphNode from, CUgraphNode to, const CUgraphEdgeData *data);
CUresult graph_remove_edge(CUgraphNode from, CUgraphNode to, const CUgraphEdgeData *data);

/* The clone of the original node, in the graph or its children, or NULL. */
CUgraphNode graph_find_clone(CUgraph graph, CUgraphNode original);

#endif
