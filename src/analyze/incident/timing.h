/* What an incident's times prove. */
#ifndef GTRACE_ANALYZE_INCIDENT_TIMING_H
#define GTRACE_ANALYZE_INCIDENT_TIMING_H

#include "trace/model.h"

/*
 * The GPU freezes at least this long before any call returns the error, so a frontier that was seen
 * within this window is where the stream stopped. Widening it makes "exact" wrong.
 */
#define FREEZE_WINDOW_NS (1250 * NS_PER_US)

/* A query that reaches the driver this soon after its stamp is on time. */
#define QUERY_SLACK_NS (150 * NS_PER_US)
/* Only the driver's recovery takes this much CPU time. */
#define RECOVERY_CPU_NS (5 * NS_PER_MS)

/* Whether the freeze has been measured on a GPU of this name, which may be NULL. */
bool freeze_is_calibrated(const char *gpu_name);

/* When the failing query began, or 0. */
uint64_t incident_query_time(const struct trace_incident *incident);

/* Why the failing query may have met an error that appeared only after the query began. */
enum gtrace_delay incident_delay(const struct trace_incident *incident);

/* A hang or a stall. */
bool incident_is_standstill(const struct trace_incident *incident);

/* Whether the streams of a standstill may have moved on while the watcher was kept away. */
bool incident_was_unwatched(const struct trace_incident *incident);

/* The time by which a fault had certainly frozen the GPU for the whole window. */
uint64_t incident_error_time(const struct trace_incident *incident);

/* How long the stream had stood still at the incident; 0 when unknown. */
uint64_t stream_stalled_for(const struct trace_incident *incident,
                            const struct trace_progress *stream);

#endif
