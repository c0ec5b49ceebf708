/*
 * Remembers the Python stack that made each autograd node, so that backward work can name its
 * forward line. A node is known by its thread and its sequence number there. Thread-safe.
 */
#ifndef GTRACE_RECORD_ADAPTERS_AUTOGRAD_NODES_H
#define GTRACE_RECORD_ADAPTERS_AUTOGRAD_NODES_H

#include "record/stack/site.h"

/* Starts to follow nodes, if this call came through PyTorch's Python module. */
void autograd_nodes_find(const struct site *site);

/* This is the forward_key of struct adapter. */
uint64_t autograd_forward_key(void);

#endif
