/*
 * The thread that records faults, crashes and hangs. Other threads only ask and wait, so a stalled
 * disk or a lock held by a crashed thread delays nobody for more than two seconds. After a
 * fault they also wait for the post-mortem, until its deadline. Thread-safe.
 *
 * The first fault stands for good. A crash replaces a hang, and both are withdrawn if the process
 * carries on.
 */
#ifndef GTRACE_RECORD_INCIDENT_INCIDENT_H
#define GTRACE_RECORD_INCIDENT_INCIDENT_H

#include "record/incident/requests.h"

/* `on_fault(true)` is called once a fault is raised, on the thread that raised it. */
bool incident_start(void (*on_fault)(bool));

/* At exit. Unless the exit is a signal handler's doing, the process survived its signal. */
void incident_stop(bool crashing, uint64_t deadline_ns);

/* A sticky error was seen at this time. Does not wait. The context may be NULL. */
void incident_raise_fault(CUresult error, const struct context *context, uint64_t time_ns);

/* The application's call with this id returns a sticky error. Waits until the fault is on disk. */
void incident_report_error(const struct operation *error, uint64_t id,
                           const struct context *context, uint64_t launches);

/* Waits until a fault that was raised is on disk. */
void incident_settle(void);

/* These wait until the trace says so, and are async-signal-safe. */
void incident_report_signal(const struct signal_report *report);
void incident_signal_survived(void);

/* These wait too. The first is for just before a communicator is aborted. */
void incident_report_cancel(void);
void incident_report_exception(const struct exception_report *report);

#endif
