/* The short notice on stderr: at most 8 lines for a fault, and one for a hang or a crash. */
#ifndef GTRACE_RECORD_INCIDENT_ANNOUNCE_H
#define GTRACE_RECORD_INCIDENT_ANNOUNCE_H

#include "analyze/blame/blame.h"

void announce(const struct trace_incident *incident, const struct blame *blame,
              struct arena *arena);

#endif
