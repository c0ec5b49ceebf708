/* The short notice on stderr: a few lines for a fault, and one for a hang or a crash. */
#ifndef GTRACE_RECORD_INCIDENT_ANNOUNCE_H
#define GTRACE_RECORD_INCIDENT_ANNOUNCE_H

#include "analyze/blame/blame.h"

typedef void announcer(const struct trace_incident *incident, const struct blame *blame,
                       struct arena *arena);

announcer announce;

/* Names the suspect that running them again has singled out, if it has. */
announcer announce_rerun;

#endif
