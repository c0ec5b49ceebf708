/* What an incident's times prove. */
#ifndef GTRACE_ANALYZE_INCIDENT_TIMING_H
#define GTRACE_ANALYZE_INCIDENT_TIMING_H

#include "trace/model.h"

/*
 * The GPU freezes at least this long before any call returns the error, so a frontier that was seen
 * within this window is where the stream stopped. Widening it makes "exact" wrong.
 */
#define FREEZE_WINDOW_NS (1250 * NS_PER_US)

/* Whether the freeze has been measured on a GPU of this name, which may be NULL. */
bool freeze_is_calibrated(const char *gpu_name);

/* A hang or a stall. */
bool incident_is_standstill(const struct trace_incident *incident);

/* Whether the streams of a standstill may have moved on while the watcher was kept away. */
bool incident_was_unwatched(const struct trace_incident *incident);

/* When the driver is first known to have had the error, and so the GPU to have been frozen. */
uint64_t incident_error_time(const struct trace_incident *incident);

/* A time by which the assert had failed, on any GPU. UINT64_MAX if there is none. */
uint64_t incident_assert_time(const struct trace_incident *incident);

/* How long the stream had stood still at the incident; 0 when unknown. */
uint64_t stream_stalled_for(const struct trace_incident *incident,
                            const struct trace_progress *stream);

#endif
