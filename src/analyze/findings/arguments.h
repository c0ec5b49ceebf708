/* Checks the pointers that an operation was given against the memory that existed when it ran. */
#ifndef GTRACE_ANALYZE_FINDINGS_ARGUMENTS_H
#define GTRACE_ANALYZE_FINDINGS_ARGUMENTS_H

#include "analyze/findings/finding.h"
#include "analyze/incident/index.h"

/*
 * Appends an accusation for each bad pointer given to the operation, or to this node of it if it
 * is a replay. An incident with no error, as in an audit of a healthy run, is checked as strictly
 * as an illegal address would be.
 */
void arguments_check(struct incident_index *index, const struct trace_operation *operation,
                     const struct trace_node *node, finding_list *findings, struct arena *arena);

#endif
