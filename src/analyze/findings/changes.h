/* What is new about a suspect. Linear in the recent calls. Private to analysis. */
#ifndef GTRACE_ANALYZE_FINDINGS_CHANGES_H
#define GTRACE_ANALYZE_FINDINGS_CHANGES_H

#include "analyze/findings/finding.h"
#include "analyze/incident/work.h"

/* Adds what differs from its kernel's last good launch for the same layer of a model. */
void changes_find(const struct work *work, finding_list *findings, struct arena *arena);

#endif
