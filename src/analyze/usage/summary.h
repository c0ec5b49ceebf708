/* What a run's events add up to: errors, memory by line, growth, and one address's history. */
#ifndef GTRACE_ANALYZE_USAGE_SUMMARY_H
#define GTRACE_ANALYZE_USAGE_SUMMARY_H

#include "analyze/common/pools.h"
#include "analyze/usage/tensor_history.h"

/* The live allocations of one line, of one class of memory, on one device. */
struct memory_holder {
    uint32_t site;   /* of one of its allocations; 0 for pools */
    uint32_t memory; /* enum gtrace_memory */
    uint32_t device;
    bool on_device;  /* otherwise it is host memory, or another process's */
    bool of_tensors; /* blocks inside PyTorch's pools, whose peak is that of all tensors */
    enum pool pool;  /* all of a framework's pools, whichever line made them grow */
    bool is_cache;   /* only the part of those that no tensor uses, which has no peak */
    uint64_t bytes;
    uint64_t count;
    uint64_t bytes_at_peak;
    uint64_t growth_per_second; /* nonzero only if it grew steadily */
};

/* All zeros if no tensors were followed. */
struct tensor_memory {
    uint64_t bytes;
    uint64_t cached_bytes;
    uint64_t peak_bytes;
    uint64_t peak_ns;
    uint64_t growth_per_second;
};

struct memory_point {
    uint64_t time_ns;
    uint64_t device_bytes; /* the most that was live from this point until the next */
};

/* The latest allocation that failed for want of memory. */
struct memory_refusal {
    uint32_t signature; /* 0 when none did */
    uint64_t time_ns;
    uint64_t bytes;                      /* 0 when unknown */
    uint64_t device_bytes;               /* live at that moment */
    bool recovered;                      /* as much was allocated later */
    bool carried_on;                     /* the program launched more work afterwards */
    ARRAY(struct memory_holder) holders; /* at that moment, biggest first */
};

struct summary {
    /* Every id in the summary is in this dictionary, which outlives the segments. */
    struct trace_dictionary dictionary;

    /* The rest is valid after summary_finish(). */
    ARRAY(struct trace_error_total) errors; /* in order of first appearance */
    ARRAY(struct trace_error_detail) error_details;
    struct trace_nans nans;
    struct memory_refusal refusal;
    ARRAY(struct memory_holder) holders; /* at the end or at the peak; biggest now first */
    uint64_t device_bytes;               /* live at the end, on all devices */
    uint64_t host_bytes;                 /* pinned and registered */
    uint64_t peak_bytes;                 /* of device memory, within what was fed */
    uint64_t peak_ns;
    ARRAY(struct memory_point) timeline; /* at most 512, evenly spaced */
    uint64_t growth_per_second;          /* of device memory; nonzero only if it grew steadily */
    struct tensor_memory tensors;
    trace_communicators communicators; /* as last written */
    uint32_t last_call;                /* the signature of the latest work or wait, or 0 */
    uint64_t last_call_ns;
    bool has_end; /* the process exited normally, so no later call is missing */

    struct tensor_history *tensor_history; /* the caller's, or NULL. Set before the first segment */

    /* Set before the first segment to get the history of an address. */
    uint64_t address;
    ARRAY(struct trace_allocation) history; /* the latest that held it, oldest first */
    uint64_t history_omitted;

    struct arena arena; /* arena.failed means that the summary is incomplete */
    struct summary_state *state;
};

#endif
