/* The other users of a suspect's buffers. Linear in the recent calls. Private to analysis. */
#ifndef GTRACE_ANALYZE_FINDINGS_NEIGHBOURS_H
#define GTRACE_ANALYZE_FINDINGS_NEIGHBOURS_H

#include "analyze/findings/finding.h"
#include "analyze/incident/work.h"

/* Adds who else was given its buffers, and which of them may have raced with it. */
void neighbours_find(const struct work *work, finding_list *findings, struct arena *arena);

#endif
