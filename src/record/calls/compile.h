/*
 * Brackets the calls that compile a graph into an executable one: instantiation, and updates from
 * another graph. Each begin is ended on the same thread.
 */
#ifndef GTRACE_RECORD_CALLS_COMPILE_H
#define GTRACE_RECORD_CALLS_COMPILE_H

#include "record/stack/site.h"
#include "record/state/context.h"

#include <stdbool.h>

/* The context may be NULL. */
void compile_begin_instantiate(CUgraph graph, uint64_t flags, struct context *context);

/* The child is NULL when the whole graph is updated. */
void compile_begin_update(CUgraphExec exec, CUgraphNode child, CUgraph graph);

/* For a node that the driver names in an error. Takes NULL. */
void compile_translate_node(CUgraphNode *node);

/* The driver has copied a node that was made at this site, or is destroying a node. */
void compile_note_copy(CUgraph graph, CUgraphNode copy, struct site *site);
void compile_forget_copy(CUgraphNode copy);

/* The executable graph that was made or updated, or NULL if the call failed. */
void compile_end(CUgraphExec exec);

/* Whether this thread is between a begin and its end. */
bool compile_is_open(void);

#endif
