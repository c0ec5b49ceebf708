/* What can be run again of a fault, in what order, and on what memory. Pure. */
#ifndef GTRACE_CAPSULE_PLAN_H
#define GTRACE_CAPSULE_PLAN_H

#include "analyze/blame/suspect.h"
#include "capsule/capsule.h"

/* Memory that a step may touch. */
struct need {
    struct argument argument; /* the step's own pointer, through which it is reached */
    const char *variable;     /* or else the name of its module's variable */
    bool indirect;            /* by way of another pointer, in that buffer */
    uint64_t pointer;
    uint64_t start;
    uint64_t end;
    const struct trace_allocation *allocation; /* NULL if no traced call allocated it */
};

typedef ARRAY(struct need) need_list;

bool need_is_met(const struct need *need, const struct memory_source *memory);

/* A suspect, or work of its stream or graph that may have prepared its inputs. */
struct plan_step {
    struct work work;
    uint32_t node; /* as in struct trace_rerun */
    uint32_t stream;
    bool seemed_finished;
    bool is_suspect;
    const char *refusal; /* why it must not be run, or NULL */

    need_list needs; /* from plan_find_needs() */

    /* From plan_check(). */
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

/* Follows pointers through as much as can be read. Takes the code's variables from the capsule. */
void plan_find_needs(struct plan *plan, const struct capsule *capsule,
                     const struct memory_source *memory, struct arena *arena);

/* The part of the memory that is most worth this many bytes: small buffers first, and each whole.
 */
struct memory_source plan_choose_memory(const struct plan *plan, const struct memory_source *memory,
                                        uint64_t budget, struct arena *arena);

/* Works out what each step lacks, of the chosen part. `left_out` follows "which", and says why. */
void plan_check(struct plan *plan, const struct capsule *capsule,
                const struct memory_source *memory, const struct memory_source *chosen,
                const char *left_out, struct arena *arena);

#endif
