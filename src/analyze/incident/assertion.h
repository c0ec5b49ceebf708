/* What an assert's own message says about the work that printed it. */
#ifndef GTRACE_ANALYZE_INCIDENT_ASSERTION_H
#define GTRACE_ANALYZE_INCIDENT_ASSERTION_H

#include "trace/model.h"

/* False only if this work cannot have printed the message. */
bool assertion_fits(const struct trace_incident *incident, const struct trace_signature *work);

/* Whether the function in the message has the name of this work's kernel. */
bool assertion_names(const struct trace_incident *incident, const struct trace_signature *work);

/* Whether the driver printed one and then returned error 719, as it can on a busy GPU. */
bool assertion_ended_otherwise(const struct trace_incident *incident);

/* Whether both have a message, and of one assert. */
bool assertion_is_same(const struct trace_assertion *one, const struct trace_assertion *other);

#endif
