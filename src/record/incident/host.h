/* The host's side of an incident: where its Python threads stand, and what it is dying of. */
#ifndef GTRACE_RECORD_INCIDENT_HOST_H
#define GTRACE_RECORD_INCIDENT_HOST_H

#include "record/incident/requests.h"
#include "record/state/exporter.h"

/* For the incident thread. The exception goes into every later incident. */
void host_keep_exception(const struct exception_report *report);
bool host_has_exception(void);

void host_export_exception(struct exporter *exporter, struct trace_incident *incident);
void host_export_stacks(struct exporter *exporter, struct trace_incident *incident);

#endif
