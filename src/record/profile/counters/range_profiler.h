/*
 * Reads the hardware counters of one kernel at a time through CUPTI's range profiler. Needs no
 * CUDA headers. One thread at a time may use a profiler, with its context current.
 */
#ifndef GTRACE_RECORD_PROFILE_COUNTERS_RANGE_PROFILER_H
#define GTRACE_RECORD_PROFILE_COUNTERS_RANGE_PROFILER_H

#include "record/profile/refusal.h"

#include <stddef.h>
#include <stdint.h>

/* In the order of a COUNTERS event's values. */
enum metric {
    METRIC_DURATION_NS,
    METRIC_SM_PERCENT,
    METRIC_DRAM_PERCENT,
    METRIC_OCCUPANCY_PERCENT,
    METRIC_COUNT,
};

struct range_profiler {
    void *(*find_symbol)(const char *name); /* in libcupti; set by the caller, the rest is zero */
    struct refusal refusal;                 /* why the last call that returned false did */
    void *host;
    void *object;
    uint8_t *availability;
    uint8_t *config;
    size_t config_size;
    uint8_t *data;
    size_t data_size;
};

/* Takes about 0.3 s. Close the profiler whether or not this succeeds. */
bool range_profiler_open(struct range_profiler *profiler, void *context, uint32_t device);
void range_profiler_close(struct range_profiler *profiler);

/*
 * Between these two, a launch in the context waits for all earlier work and then runs several
 * times, with memory put back between the runs. `measured` says that exactly one kernel ran, and
 * that the values are its own.
 */
bool range_profiler_begin(struct range_profiler *profiler);
bool range_profiler_end(struct range_profiler *profiler, double values[METRIC_COUNT],
                        bool *measured);

#endif
