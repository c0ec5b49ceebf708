/*
 * A job's GPU memory again, at its own addresses. What was mapped but is not to be copied is
 * mapped to filler, so that only an address that was bad for the job is bad here.
 */
#ifndef GTRACE_CAPSULE_ADDRESS_SPACE_H
#define GTRACE_CAPSULE_ADDRESS_SPACE_H

#include "capsule/gpu.h"
#include "capsule/plan.h"

struct address_space {
    struct gpu *gpu;
    const struct memory_source *memory;
    span_set reach; /* all that is mapped, to filler or not */
    ARRAY(struct span) mappings;
    span_set loaded; /* since the last reset */
    struct arena arena;
    void *buffer;
    struct {
        CUmemGenericAllocationHandle handle;
        bool is_made;
        uint64_t address; /* of one of its mappings, or 0 */
    } fillers[2];
};

/*
 * If this process's own mappings lie where the job's memory did, runs it anew with another
 * layout. Otherwise, and after a few such tries, returns.
 */
void address_space_avoid(const struct trace_incident *incident);

/* Set the GPU and the memory first. Takes the plan's addresses, and those in `more`. */
bool address_space_reserve(struct address_space *space, const struct plan *plan,
                           const span_set *more);

/* Puts zeroed memory behind these reserved addresses, and filler behind the rest. May be repeated.
 */
bool address_space_map(struct address_space *space, const span_set *own);
void address_space_deinit(struct address_space *space);

/* Forgets what work has done to the memory. */
void address_space_reset(struct address_space *space);

/* Copies what has not been copied since then. False if some of it could not be read. */
bool address_space_load(struct address_space *space, const need_list *needs);

/* Copies the job's memory to another address. Likewise. */
bool address_space_copy(struct address_space *space, uint64_t to, struct span from);

#endif
