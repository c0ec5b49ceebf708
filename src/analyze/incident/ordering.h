/* Happens-before among an incident's recent calls. Private to analysis. */
#ifndef GTRACE_ANALYZE_INCIDENT_ORDERING_H
#define GTRACE_ANALYZE_INCIDENT_ORDERING_H

#include "analyze/incident/index.h"

/*
 * For each recent call, whether anything orders it before or after this operation: a shared stream,
 * events, the legacy stream, or the host having waited or asked. What cannot be followed, such as
 * a wait for a value or a host function, counts as ordering. Linear. NULL when the record does not
 * reach back to the operation, or memory runs out.
 */
const bool *ordering_around(const struct incident_index *index,
                            const struct trace_operation *operation, struct arena *arena);

#endif
