/* The NaNs that the program has read back, and the origin that the watch found. Thread-safe. */
#ifndef GTRACE_RECORD_STATE_NANS_H
#define GTRACE_RECORD_STATE_NANS_H

#include "record/state/exporter.h"
#include "trace/batch.h"

/* For each new signature, since a loss scaler shows in its kernel or its lines. */
void nans_look_for_scaler(const struct signature *call);

/* Counts a float scalar that this copy read. True if it is a NaN that matters. */
bool nans_count_read(struct signature *copy, bool is_nan);

/* Takes a reference to the call, and ignores the id in the facts. Only the first counts. */
void nans_set_origin(struct signature *call, struct trace_nan_origin facts);

/* Sets the batch's NaNs if they have changed since that revision, and gives the present one. */
uint64_t nans_export(struct exporter *exporter, struct trace_batch *batch, struct arena *arena,
                     uint64_t revision);

/* As in struct trace_status. */
uint64_t nans_first_ns(void);

#endif
