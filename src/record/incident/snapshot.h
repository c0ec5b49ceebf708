/* All that the recorder knows at one moment, as an incident. For one thread at a time. */
#ifndef GTRACE_RECORD_INCIDENT_SNAPSHOT_H
#define GTRACE_RECORD_INCIDENT_SNAPSHOT_H

#include "record/state/exporter.h"

struct snapshot {
    struct exporter exporter;
    struct trace_incident incident;
};

/* What to take besides the threads and their unfinished work. */
enum snapshot_part {
    SNAPSHOT_ARGUMENTS = 1 << 0, /* of the unfinished work */
    SNAPSHOT_HISTORY = 1 << 1,
    SNAPSHOT_MEMORY = 1 << 2, /* allocations and mappings */
    SNAPSHOT_TENSORS = 1 << 3,
    SNAPSHOT_COMMUNICATORS = 1 << 4,
    SNAPSHOT_MEMORY_MARKERS = 1 << 5, /* they say where a stream stopped, once it has */
    SNAPSHOT_REPLAYED_GRAPHS = 1 << 6,
    SNAPSHOT_LATEST_COLLECTIVES = 1 << 7, /* the communicators, without their earlier calls */
    SNAPSHOT_STACKS = 1 << 8,

    SNAPSHOT_DETAILS = SNAPSHOT_ARGUMENTS | SNAPSHOT_HISTORY | SNAPSHOT_MEMORY,
    SNAPSHOT_OF_FAULT =
        SNAPSHOT_DETAILS | SNAPSHOT_TENSORS | SNAPSHOT_MEMORY_MARKERS | SNAPSHOT_REPLAYED_GRAPHS,
};

/* Fills in the incident's lists. Makes no CUDA call. */
void snapshot_take(struct snapshot *snapshot, enum snapshot_part parts);
void snapshot_deinit(struct snapshot *snapshot);

/* The incident, with the dictionary, the devices and the assertion as they are now. */
const struct trace_incident *snapshot_incident(struct snapshot *snapshot);

#endif
