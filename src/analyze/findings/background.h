/* What surrounded a suspect. Each is linear in the recent calls. Private to analysis. */
#ifndef GTRACE_ANALYZE_FINDINGS_BACKGROUND_H
#define GTRACE_ANALYZE_FINDINGS_BACKGROUND_H

#include "analyze/incident/work.h"

/* Adds who else was given its buffers, and which of them may have raced with it. */
void neighbours_find(const struct work *work, finding_list *findings, struct arena *arena);

/* Adds what differs from its kernel's last good launch from the same line. */
void changes_find(const struct work *work, finding_list *findings, struct arena *arena);

#endif
