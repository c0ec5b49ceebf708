/* Finds where a failed kernel's bad value was made, by running the work before it again. */
#ifndef GTRACE_CAPSULE_REWIND_H
#define GTRACE_CAPSULE_REWIND_H

#include "analyze/flow/dataflow.h"
#include "analyze/flow/sought.h"
#include "capsule/plan.h"

struct rewind {
    /* Set these, and leave the rest zero. */
    struct capsule *capsule;
    const struct plan *plan;
    const struct memory_source *memory;
    const char *driver;                                 /* as in struct gpu_choice */
    uint64_t deadline_ns;                               /* 0 for none */
    void (*fetch_code)(uint32_t number, void *context); /* into the capsule; may be NULL */
    void *context;

    const struct plan_step *failed;
    struct dataflow flow;
    struct sought sought;
    uint32_t goal; /* the buffer with the bad value, a flag that may stand for one, or FLOW_NONE */
};

/*
 * Chooses what to follow, from what is known of the fault so far, and may be called again. It sets
 * the post-mortem's origin if that shows without a GPU.
 */
void rewind_prepare(struct rewind *rewind, struct arena *arena);

/* Sets the post-mortem's origin. The work runs in a child process. */
void rewind_run(const struct rewind *rewind, struct arena *arena);

#endif
