/*
 * Which operation failed or hangs. Pure, and safe on any decoded incident. Results point into the
 * incident and the arena. If the arena fails, the verdict is never more confident than "range".
 */
#ifndef GTRACE_ANALYZE_BLAME_BLAME_H
#define GTRACE_ANALYZE_BLAME_BLAME_H

#include "analyze/blame/suspect.h"

/* For a crash or a withdrawn incident there are no suspects. */
void blame_incident(struct blame *blame, const struct trace_incident *incident,
                    enum gtrace_markers markers, struct arena *arena);

/* "exact", "likely", "range" or "none". */
const char *confidence_name(enum confidence confidence);

#endif
