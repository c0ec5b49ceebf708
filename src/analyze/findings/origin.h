/* How the guilty buffer came to hold what it held. Private to analysis. */
#ifndef GTRACE_ANALYZE_FINDINGS_ORIGIN_H
#define GTRACE_ANALYZE_FINDINGS_ORIGIN_H

#include "analyze/findings/finding.h"

/* Who allocated it, and the last other work that was given it. */
void origin_find(const struct work *work, const struct trace_values *guilty, finding_list *findings,
                 struct arena *arena);

/* If it holds nonsense: the launch since its last use that was given the tensor next to it. */
void overrun_find(const struct work *work, const struct trace_values *guilty,
                  finding_list *findings, struct arena *arena);

#endif
