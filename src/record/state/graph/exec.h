/* The application's executable graphs, by handle. Thread-safe. */
#ifndef GTRACE_RECORD_STATE_GRAPH_EXEC_H
#define GTRACE_RECORD_STATE_GRAPH_EXEC_H

#include "record/state/graph/version.h"

/* Takes over the reference to the version, which is NULL for a graph that could not be read. */
void graph_exec_add(CUgraphExec handle, struct graph_version *version);
void graph_exec_remove(CUgraphExec handle);

/* Sets a replay's graph and replay numbers, and gives a reference to its version, or NULL. */
struct graph_version *graph_exec_begin_replay(CUgraphExec handle, uint64_t *number,
                                              uint64_t *replay);
void graph_exec_count_replay(CUgraphExec handle);

/* A reference to the current version, or NULL. */
struct graph_version *graph_exec_version(CUgraphExec handle);

/* The node's index. The driver knows nodes by the handles of the graph that was instantiated. */
bool graph_exec_find_node(CUgraphExec handle, CUgraphNode node, size_t *index);

/* A reference to a node's work, or NULL. */
struct graph_work *graph_exec_work(CUgraphExec handle, size_t index);

/* Takes over the reference to the work. NULL stands for work that is not known. */
void graph_exec_set_work(CUgraphExec handle, size_t index, struct graph_work *work);

bool graph_exec_any_marked(void);

/* For an incident: a reference to the current version of the graph with this number, or NULL. */
struct graph_version *graph_exec_numbered(uint64_t number);

/* Visits the graphs that can be launched from the GPU, with the table locked. */
void graph_exec_visit_device_launchable(void (*visit)(struct graph_version *version, void *state),
                                        void *state);

#endif
