/* Graphs that still hold the address of a tensor that was freed. Private to analysis. */
#ifndef GTRACE_ANALYZE_FINDINGS_STALE_GRAPH_H
#define GTRACE_ANALYZE_FINDINGS_STALE_GRAPH_H

#include "analyze/findings/finding.h"

/*
 * Adds at most one finding: the work is a node of such a graph, or was given a tensor that one may
 * have overwritten. With a guilty address, only that buffer is looked at.
 */
void stale_graph_find(const struct work *work, uint64_t guilty, finding_list *findings,
                      struct arena *arena);

#endif
