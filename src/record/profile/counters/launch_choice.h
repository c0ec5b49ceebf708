/* Which launches the counters tier measures: the kernel filter and the launch limit. */
#ifndef GTRACE_RECORD_PROFILE_COUNTERS_LAUNCH_CHOICE_H
#define GTRACE_RECORD_PROFILE_COUNTERS_LAUNCH_CHOICE_H

#include <stdbool.h>
#include <stdint.h>

/* With no limit set, a few launches of each kernel are chosen, so that one does not use up all. */
enum {
    DEFAULT_LAUNCHES_OF_KERNEL = 3,
    DEFAULT_LAUNCHES = 300,
};

/* Whether to measure this launch of a kernel, by mangled name. If so it is counted. Thread-safe. */
bool launch_choice_take(const char *name);

uint64_t launch_choice_count(void);
bool launch_choice_is_spent(void);

#endif
