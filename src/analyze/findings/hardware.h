/* What NVML's readings at a failure mean. */
#ifndef GTRACE_ANALYZE_FINDINGS_HARDWARE_H
#define GTRACE_ANALYZE_FINDINGS_HARDWARE_H

#include "trace/errors.h"
#include "trace/model.h"

enum {
    MAX_XIDS = 16
};

struct xid_list {
    size_t count;
    uint32_t numbers[MAX_XIDS]; /* each once */
};

struct memory_defects {
    uint64_t uncorrected_errors;
    bool remap_failed;
    bool remap_pending;
};

struct gpu_condition {
    struct xid_list xids[XID_HARDWARE + 1]; /* by origin; a program's only if they fit the error */
    struct memory_defects of_this_run;
    struct memory_defects earlier;
    bool is_defective; /* by what happened in this run */
    bool is_hot;
    bool is_unremarkable; /* none of that, and nothing unclear or earlier */
};

struct gpu_condition gpu_condition_of(const struct trace_health *health, uint32_t error);

/* Whether the error, or the readings of the GPU that failed, put the blame on the card. */
bool incident_blames_hardware(const struct trace_incident *incident);

#endif
