/* Gets an incident to the user: onto the disk, and in a few lines onto stderr. */
#ifndef GTRACE_RECORD_INCIDENT_PUBLISH_H
#define GTRACE_RECORD_INCIDENT_PUBLISH_H

#include "record/incident/snapshot.h"

/*
 * Queues the incident with raw addresses, then looks up the symbols and source lines that a report
 * will show, and prints the notice if asked to. Follow it with publish_final().
 */
void publish_first(struct snapshot *snapshot, bool announces);

/* Looks up one more site, which was added to the incident later. */
void publish_annotate(struct snapshot *snapshot, uint32_t site);

/* Writes the incident as it is now, and the events before it. Waits for the disk, but not for long.
 */
void publish_final(struct snapshot *snapshot);

/* Writes it again with later evidence, which may have put another suspect first. */
void publish_revision(struct snapshot *snapshot, bool announces);

/* For what is no failure yet. Only queues it: a slow disk must not keep this thread from a fault.
 */
void publish_in_case(struct snapshot *snapshot);

/* Says in the trace that the last incident was no failure. */
void publish_withdrawal(enum gtrace_incident_kind kind, uint64_t time_ns);

#endif
