/* All that the recorder knows at one moment, as an incident. For one thread at a time. */
#ifndef GTRACE_RECORD_INCIDENT_SNAPSHOT_H
#define GTRACE_RECORD_INCIDENT_SNAPSHOT_H

#include "record/state/exporter.h"

struct snapshot {
    struct exporter exporter;
    struct trace_incident incident;
};

/* Fills in the lists. Set the incident's kind first. Makes no CUDA call. */
void snapshot_take(struct snapshot *snapshot);
void snapshot_deinit(struct snapshot *snapshot);

/* The incident, with the dictionary, the devices and the assertion as they are now. */
const struct trace_incident *snapshot_incident(struct snapshot *snapshot);

#endif
