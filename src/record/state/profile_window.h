/* The tier, and the part of the run that is profiled. Thread-safe, and takes no lock. */
#ifndef GTRACE_RECORD_STATE_PROFILE_WINDOW_H
#define GTRACE_RECORD_STATE_PROFILE_WINDOW_H

#include <gtrace/format.h>
#include <stdbool.h>
#include <stdint.h>

/* The one that is given. After the start it only falls. Counters include timing. */
extern _Atomic enum gtrace_tier profile_tier;

/* The program's own start and stop. They count only if the settings say to wait for them. */
void window_request(bool collecting, uint64_t now_ns);

/* The delay and the duration count from the program's request, or else from the trace's start. */
bool window_is_open(uint64_t now_ns);

/* Why nothing was profiled, if the window has never opened; otherwise NULL. */
const char *window_why_never_open(uint64_t now_ns);

#endif
