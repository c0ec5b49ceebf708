/* What the driver's record of a fault rules out. */
#ifndef GTRACE_ANALYZE_INCIDENT_FAULT_H
#define GTRACE_ANALYZE_INCIDENT_FAULT_H

#include "trace/model.h"

/* False if the faulting instruction is known to be in other code than this work's. */
bool instruction_fits(const struct trace_incident *incident, const struct trace_signature *work);

/*
 * Whether the kernel may have been seen to finish. A thread does not wait for its last store, and
 * beside other streams' work the event behind it can be reached before the store's error stops all.
 */
bool fault_may_outlast_kernel(const struct trace_incident *incident);

/* Whether the access that faulted began in this range, as far as its page tells. */
bool fault_lies_in(const struct trace_fault *fault, uint64_t start, uint64_t size);

/* Whether gtrace heard the driver read the SMs' errors, where a shared-memory overrun would show.
 */
bool fault_record_was_read(const struct trace_incident *incident);

/* Whether the record gives an address in global memory. */
bool fault_is_global(const struct trace_fault *fault);

/* The bytes at the start of shared memory that are the driver's, on this device. */
uint64_t reserved_shared_bytes(const struct trace_device *device);

#endif
