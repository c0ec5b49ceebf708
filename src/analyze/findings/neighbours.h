/* The other users of a suspect's buffers. Linear in the recent calls. Private to analysis. */
#ifndef GTRACE_ANALYZE_FINDINGS_NEIGHBOURS_H
#define GTRACE_ANALYZE_FINDINGS_NEIGHBOURS_H

#include "analyze/findings/finding.h"
#include "analyze/incident/work.h"

/*
 * Adds who else was given its buffers, and which of them may have raced with it. `guilty` is the
 * address of a buffer that held bad values, or 0.
 */
void neighbours_find(const struct work *work, uint64_t guilty, finding_list *findings,
                     struct arena *arena);

/* Only the second, which is quicker. */
void neighbours_find_races(const struct work *work, finding_list *findings, struct arena *arena);

#endif
