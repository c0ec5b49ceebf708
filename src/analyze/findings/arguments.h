/* Checks the pointers that an operation was given against the memory that existed when it ran. */
#ifndef GTRACE_ANALYZE_FINDINGS_ARGUMENTS_H
#define GTRACE_ANALYZE_FINDINGS_ARGUMENTS_H

#include "analyze/findings/finding.h"

struct incident_index;

/*
 * Prepares an incident for any number of checks, in O(n log n). NULL when the arena refuses. The
 * index is for one thread at a time, and lives as long as the incident and the arena.
 */
struct incident_index *incident_index_build(const struct trace_incident *incident,
                                            struct arena *arena);

/*
 * Appends an accusation for each bad pointer given to the operation, or to this node of it if it
 * is a replay. An incident with no error, as in an audit of a healthy run, is checked as strictly
 * as an illegal address would be.
 */
void arguments_check(struct incident_index *index, const struct trace_operation *operation,
                     const struct trace_node *node, finding_list *findings, struct arena *arena);

#endif
