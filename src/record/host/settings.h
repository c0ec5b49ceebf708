/* The GTRACE_ variables. Written once, before any thread starts. */
#ifndef GTRACE_RECORD_HOST_SETTINGS_H
#define GTRACE_RECORD_HOST_SETTINGS_H

#include <gtrace/format.h>
#include <stdbool.h>
#include <stdint.h>

#define DEFAULT_CAPSULE_SIZE (256ULL << 20)

struct settings {
    const char *output;  /* GTRACE_OUTPUT, or NULL */
    const char *job;     /* GTRACE_JOB, or NULL */
    const char *cupti;   /* GTRACE_CUPTI: the libcupti to load if none is mapped, or NULL */
    uint64_t max_size;   /* GTRACE_MAX_SIZE; 0 for no limit */
    bool max_size_given; /* otherwise it is the default, which a job's ranks share */
    enum gtrace_markers markers;
    uint64_t graph_stride;
    uint64_t hang_ns; /* 0 to report no hangs */
    bool audit;
    bool hand_over;              /* GTRACE_HANDOVER: XLA's annotations are left to JAX's profiler */
    enum gtrace_tier tier;       /* GTRACE_PROFILE */
    bool profile_on_request;     /* GTRACE_PROFILE_FROM=api: wait for cudaProfilerStart */
    uint64_t profile_delay_ns;   /* GTRACE_PROFILE_DELAY, in seconds */
    uint64_t profile_length_ns;  /* GTRACE_PROFILE_DURATION, in seconds; 0 for no end */
    const char *counters_kernel; /* GTRACE_COUNTERS_KERNEL: part of a kernel's name, or NULL */
    uint64_t counters_limit;     /* GTRACE_COUNTERS_LIMIT: launches to measure */
    bool postmortem;
    uint64_t postmortem_ns; /* GTRACE_POSTMORTEM_SECONDS */
    uint64_t capsule_size;  /* 0 to keep no capsule */
};

extern struct settings settings;

/* A bad value or an unknown GTRACE_ name gets a notice, and the default applies. */
void settings_read(void);

#endif
