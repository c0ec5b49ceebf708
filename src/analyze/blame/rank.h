/* Orders suspects by the evidence against them. Private to analysis. */
#ifndef GTRACE_ANALYZE_BLAME_RANK_H
#define GTRACE_ANALYZE_BLAME_RANK_H

#include "analyze/blame/suspect.h"

/*
 * Drops waits that cannot have faulted, gives the rest their findings, evidence and scores, and
 * sorts them. Returns what singles out the first, if anything does.
 */
struct lead rank_suspects(struct blame *blame, const struct trace_incident *incident,
                          struct arena *arena);

/* Whether a copy or a memset is suspected of an error that only a kernel can raise. */
bool suspect_cannot_raise(const struct suspect *suspect, const struct trace_incident *incident);

#endif
