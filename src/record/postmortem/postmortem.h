/*
 * The library's side of a post-mortem: it starts the helper, answers it, and holds the job until
 * the results are in the trace or the time is up.
 */
#ifndef GTRACE_RECORD_POSTMORTEM_POSTMORTEM_H
#define GTRACE_RECORD_POSTMORTEM_POSTMORTEM_H

#include "kmd/kmd.h"
#include "trace/model.h"

/* At start-up. */
void postmortem_prepare(void);

/* A fault was raised at this time. The job is held from now on, until it is known not to be. */
void postmortem_expect(uint64_t time_ns);

/* The next four are for the incident thread. */

/* Whether there is to be one. The incident then says that it has not ended, or else why not. */
bool postmortem_plan(struct trace_incident *incident);

/* Once the fault is on disk. `on_end` may be called on any thread. */
void postmortem_begin(const struct trace_incident *incident, enum kmd_reach reach,
                      void (*on_end)(void));

enum postmortem_news {
    POSTMORTEM_NO_NEWS,
    POSTMORTEM_PROGRESS,
    POSTMORTEM_ENDED,
};

/* Brings the incident's results up to date. What it held before is freed. */
enum postmortem_news postmortem_collect(struct trace_incident *incident);

/* The results are on disk, or there will be none. */
void postmortem_release(void);

/* Waits while a post-mortem is running. Async-signal-safe. */
void postmortem_hold(void);

#endif
