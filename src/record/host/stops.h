/*
 * Tells whether the process has been stopped, as by SIGSTOP, a debugger or a frozen cgroup, with no
 * signal handler. The kernel wakes every thread to stop it, so a thread that otherwise sleeps for
 * ever uses CPU time only then. Thread-safe.
 */
#ifndef GTRACE_RECORD_HOST_STOPS_H
#define GTRACE_RECORD_HOST_STOPS_H

#include <stdbool.h>
#include <stdint.h>

bool stops_start(void);

/* A number that changes at each stop. */
uint64_t stops_stamp(void);

#endif
