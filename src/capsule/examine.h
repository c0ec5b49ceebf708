/* All that is learned from a failed job's memory: values, reruns, the instruction and the bad
 * value's origin, in that order. */
#ifndef GTRACE_CAPSULE_EXAMINE_H
#define GTRACE_CAPSULE_EXAMINE_H

#include "capsule/rewind.h"
#include "capsule/trial.h"

struct examination {
    /* Set these, and leave the rest zero. The results go into the capsule's incident. */
    struct capsule *capsule;
    struct memory_source memory;
    const char *driver;                                         /* as in struct gpu_choice */
    uint64_t deadline_ns;                                       /* 0 for none */
    void (*on_progress)(const struct examination *examination); /* may be NULL */
    void (*fetch_code)(uint32_t number, void *context);         /* as in struct rewind */
    void *context;

    struct arena arena;
    struct plan plan;
    struct memory_source chosen; /* the part that the reruns copy */
    struct trial trial;
    struct rewind rewind;
    struct trace_rerun **reruns; /* by step; NULL for those that are no suspects */
};

void examination_deinit(struct examination *examination);

/* Plans, and reads the first suspects' values. Needs no GPU. False when memory runs out. */
bool examination_begin(struct examination *examination);

/*
 * Once the capsule has its code: finds the job's instruction in it, and what each step needs and
 * lacks if at most `budget` bytes are copied.
 */
void examination_prepare(struct examination *examination, uint64_t budget);

/* Whether any suspect can be run; and whether any can be run or has values. */
bool examination_can_run(const struct examination *examination);
bool examination_has_material(const struct examination *examination);

/* Runs the suspects again, then the first with core dumps on, and then the work before it. Each
 * fault takes a child. */
void examination_rerun(struct examination *examination);

/*
 * Runs in this process, up to the first fault. With a step, only that; otherwise each stream's
 * steps in order.
 */
void examination_rerun_here(struct examination *examination, const struct plan_step *step);

#endif
