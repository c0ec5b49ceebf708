/* The failed job as its helper sees it: its memory and code, which its library reads on request. */
#ifndef GTRACE_CAPSULE_JOB_MEMORY_H
#define GTRACE_CAPSULE_JOB_MEMORY_H

#include "capsule/channel.h"
#include "capsule/plan.h"

/* The helper's children may use it too, while nobody else does. It lasts until the process ends. */
struct job_memory {
    const struct brief *brief;
    int window; /* a file with a piece for each slot */
    uint8_t *pieces;
    bool *is_busy; /* by slot, and shared with the children: its answer has not come */
    span_set on_host;
};

/* False when memory runs out. */
bool job_memory_open(struct job_memory *job, const struct brief *brief);

struct memory_source job_memory_source(struct job_memory *job, struct arena *arena);

/* Adds a cubin to the capsule, unless it is there. */
void job_fetch_code(struct job_memory *job, uint32_t number, struct capsule *capsule);

/* Adds those of the plan's steps, the first suspect's first. */
void job_fetch_plans_code(struct job_memory *job, const struct plan *plan, struct capsule *capsule);

/* Sends the results so far, and waits until the library has them. */
void job_tell(struct job_memory *job, enum message_kind kind,
              const struct trace_postmortem *postmortem);

#endif
