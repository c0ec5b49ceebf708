#include "analyze/incident/fault.h"

#include "trace/errors.h"
#include "trace/lookup.h"

enum {
    FIRST_WITH_RESERVED_SHARED = 90,
    RESERVED_SHARED_BYTES = 1024,
    /* An address below this that is not a page's is an offset into shared or local memory. */
    LARGEST_WINDOW = 1 << 28,
};

bool instruction_fits(const struct trace_incident *incident, const struct trace_signature *work)
{
    if (!incident->fault.kernel || work->kind == GTRACE_KIND_GRAPH_LAUNCH ||
        work->kind == GTRACE_KIND_UNKNOWN)
        return true;
    const struct trace_kernel *kernel = trace_kernel(&incident->dictionary, work->kernel);
    return work->kind == GTRACE_KIND_LAUNCH &&
           (kernel->match != GTRACE_MATCH_OTHER || kernel->launches_kernels);
}

bool fault_may_outlast_kernel(const struct trace_incident *incident)
{
    return incident->kind == GTRACE_INCIDENT_FAULT &&
           (incident->fault.pc || incident->error == ERROR_MISALIGNED ||
            incident->error == ERROR_ADDRESS_SPACE);
}

bool fault_record_was_read(const struct trace_incident *incident)
{
    return incident->fault.kind || incident->recovery_ns;
}

bool fault_is_global(const struct trace_fault *fault)
{
    return fault->kind == GTRACE_FAULT_PAGE ||
           ((fault->kind == GTRACE_FAULT_MISALIGNED || fault->kind == GTRACE_FAULT_OUT_OF_RANGE) &&
            fault->address >= LARGEST_WINDOW);
}

bool fault_lies_in(const struct trace_fault *fault, uint64_t start, uint64_t size)
{
    uint64_t slack = fault->kind == GTRACE_FAULT_PAGE ? start % TRACE_FAULT_PAGE : 0;
    return fault_is_global(fault) && fault->address - (start - slack) < size + slack;
}

uint64_t reserved_shared_bytes(const struct trace_device *device)
{
    return device && device->architecture >= FIRST_WITH_RESERVED_SHARED ? RESERVED_SHARED_BYTES : 0;
}
