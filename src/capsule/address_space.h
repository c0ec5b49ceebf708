/*
 * A job's GPU memory again, at its own addresses. What was mapped but not saved is mapped to
 * filler, so that only an address that was bad for the job is bad here.
 */
#ifndef GTRACE_CAPSULE_ADDRESS_SPACE_H
#define GTRACE_CAPSULE_ADDRESS_SPACE_H

#include "capsule/gpu.h"
#include "capsule/plan.h"

struct address_space {
    struct gpu *gpu;
    const struct capsule *capsule;
    struct {
        CUmemGenericAllocationHandle handle;
        uint64_t first_use; /* an address, or 0 if it was not made */
    } fillers[2];
};

/*
 * If this process's own mappings lie where the job's memory did, runs it anew with another
 * layout. Otherwise, and after a few such tries, returns.
 */
void address_space_avoid(const struct trace_incident *incident);

/* Set the GPU and the capsule first. */
bool address_space_map(struct address_space *space, const struct plan *plan);

/* Puts back what was saved of these needs, or of all memory if there is no list. */
bool address_space_restore(const struct address_space *space, const need_list *needs);

#endif
