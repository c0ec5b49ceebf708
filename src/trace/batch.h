/* A batch: the events of up to a second, with the dictionary entries that are new in them. */
#ifndef GTRACE_TRACE_BATCH_H
#define GTRACE_TRACE_BATCH_H

#include "support/buffer.h"
#include "trace/model.h"

/* Events, packed as they are added. All zeros is empty. */
struct trace_columns {
    uint64_t count;
    struct buffer signatures;
    struct buffer times;
    struct buffer values;
    uint32_t previous_signature;
    uint64_t previous_us;
    uint64_t previous_launch;
};

void trace_columns_deinit(struct trace_columns *columns);
void trace_columns_clear(struct trace_columns *columns);
void trace_columns_add(struct trace_columns *columns, const struct trace_signature *signature,
                       const struct trace_event *event);

struct trace_table_sizes {
    uint32_t modules, frames, sites, kernels, threads, streams, signatures;
};

/* A segment is a run of batches that share one dictionary. Its first batch has a checkpoint. */
struct trace_batch {
    uint64_t segment; /* from 1. A batch with 0 has only a status and all the notes */
    bool starts_segment;
    struct trace_checkpoint checkpoint;
    struct trace_table_sizes defined_before; /* by the segment's earlier batches */
    struct trace_dictionary definitions;     /* the entries that follow those */
    ARRAY(struct trace_device) devices;      /* new or changed; all, at the start of a segment */
    ARRAY(struct trace_note) notes;          /* new; all, at the start of a segment */
    struct trace_status status;
    struct trace_census census;
    trace_communicators communicators;              /* all or none */
    ARRAY(struct trace_error_detail) error_details; /* as the notes */
    struct trace_nans nans; /* if they changed, and at the start of a segment */
    struct trace_columns events;
};

#endif
