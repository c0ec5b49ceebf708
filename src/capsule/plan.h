/* What can be run again of a fault, in what order, and on what memory. Pure. */
#ifndef GTRACE_CAPSULE_PLAN_H
#define GTRACE_CAPSULE_PLAN_H

#include "analyze/blame/suspect.h"
#include "capsule/capsule.h"

/* Memory that a step may touch. */
struct need {
    struct word word; /* the step's own pointer, through which it is reached */
    bool indirect;    /* by way of another pointer, in that buffer */
    uint64_t pointer;
    uint64_t start;
    uint64_t end;
    const struct trace_allocation *allocation; /* NULL if no traced call allocated it */
};

typedef ARRAY(struct need) need_list;

/* A suspect, or work of its stream or graph that may have prepared its inputs. */
struct plan_step {
    struct work work;
    uint32_t node; /* as in struct trace_rerun */
    const struct trace_progress *stream;
    bool is_suspect;
    const char *refusal; /* why it must not be run, or NULL */

    /* From plan_check(). */
    need_list needs;
    const char *obstacle; /* as in struct trace_rerun */
    bool can_run;         /* perhaps with stand-ins */
};

struct plan {
    const struct trace_incident *incident;
    struct incident_index *index;
    uint32_t device;
    ARRAY(struct plan_step) steps;               /* stream by stream, each in its order */
    ARRAY(struct plan_step *) suspects;          /* best first */
    ARRAY(const struct trace_allocation *) live; /* that the device can reach, by address */
};

/* False when memory runs out. */
bool plan_build(struct plan *plan, const struct trace_incident *incident,
                enum gtrace_markers markers, struct arena *arena);

/* The step of a suspect from any blame of this incident, or NULL. */
struct plan_step *plan_find(const struct plan *plan, const struct suspect *suspect);

/* Follows pointers through as much as is saved. */
need_list plan_needs(const struct plan_step *step, const struct saved_memory *memory,
                     struct arena *arena);

/* Works out what each step lacks. */
void plan_check(struct plan *plan, const struct capsule *capsule, struct arena *arena);

#endif
