/* Reads the failed job's memory and code, with its library's help. */
#ifndef GTRACE_CAPSULE_JOB_MEMORY_H
#define GTRACE_CAPSULE_JOB_MEMORY_H

#include "capsule/channel.h"
#include "capsule/gpu.h"
#include "support/file.h"
#include "support/map.h"

/* Set the first three, and leave the rest zero. What it opens stays open until the process ends. */
struct job_memory {
    const struct brief *brief;
    int socket;
    struct gpu *gpu; /* chosen; it gets a context when one is needed */

    bool tried_context;
    bool has_context;
    struct map opened; /* by address: where the allocation is in this process */
};

/* Copies part of an allocation. Gives why that cannot be done, as in struct capsule_gap, or NULL.
 */
const char *job_memory_read(struct job_memory *job, const struct trace_allocation *allocation,
                            uint64_t address, void *out, uint64_t size);

/* Empty if the job no longer has it. */
struct mapped_file job_code(const struct job_memory *job, uint32_t number);

#endif
