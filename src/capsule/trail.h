/* What a pass knows of each buffer, and how one kernel moves a bad value among them. */
#ifndef GTRACE_CAPSULE_TRAIL_H
#define GTRACE_CAPSULE_TRAIL_H

#include "capsule/replica.h"

/* Where a buffer's bad value came from. */
struct trail {
    uint32_t kind;   /* enum gtrace_origin; 0 if the buffer has none */
    uint32_t work;   /* may be FLOW_NONE */
    uint32_t buffer; /* where it first was */
};

struct buffer_state {
    enum {
        CONTENT_ABSENT, /* no work of this pass has been given it yet */
        CONTENT_BLANK,
        CONTENT_REBUILT,
        CONTENT_JOBS, /* as it was at the fault */
        CONTENT_LOST,
    } content;
    struct digest digest;
    struct trail trail;
    struct trail possible_trail; /* of one of unknown type, should it turn out to hold the value */
    uint32_t writer;             /* the last work that changed it, or FLOW_NONE */
    uint32_t checked; /* of a flag or a scalar with a trail: the tensor that it sums up */
    bool began_as_jobs;
};

/* What the passes over one stretch of work tell each other. */
struct buffer_notes {
    bool is_loaded; /* its memory holds the job's bytes, which have this digest */
    struct digest jobs;
    bool has_gaps;         /* its first work left some of it unwritten */
    uint32_t drifts_until; /* this work, plus one, changed it from contents that are gone */
};

struct work_notes {
    bool ran;
    uint32_t feeder;     /* the last work that wrote one of its inputs, or FLOW_NONE */
    struct trail given;  /* the best of its inputs' */
    uint64_t input_hash; /* of the buffers that it was given and did not change */
};

enum pass_mode {
    PASS_PLAIN,
    PASS_VARIED,   /* all that is not known of the job's memory is different */
    PASS_POISONED, /* what no work writes holds the sought value */
};

struct pass {
    /* Set these. The arrays have room for all of the dataflow's buffers or work. */
    struct replica *replica;
    uint32_t goal; /* the failed kernel's buffer */
    uint32_t from;
    enum pass_mode mode;
    uint32_t described; /* the work whose values are wanted, or FLOW_NONE */
    struct buffer_state *states;
    struct buffer_notes *notes;
    struct work_notes *works;
    bool (*has_code)(const struct work *work, void *context);
    void *context;
    struct arena *arena;

    struct trace_origin description; /* its inputs and its result */
    uint64_t matched;
    uint32_t mismatch; /* the earliest work whose result is not the job's, or FLOW_NONE */
    bool found_drift;  /* so it must be run again */
    bool saw_pointers;
};

static inline const struct flow_buffer *pass_buffer(const struct pass *pass, uint32_t buffer)
{
    return &pass->replica->flow->buffers.items[buffer];
}

/* A trail that has an end goes before one that was lost, and an early one before a late one. */
bool trail_is_better(struct trail trail, struct trail other);

void trail_note_change(struct pass *pass, uint32_t buffer, uint32_t work, struct digest digest);

/* Its buffers must have their contents. False if it could not be run. */
bool trail_run_kernel(struct pass *pass, uint32_t number);

#endif
