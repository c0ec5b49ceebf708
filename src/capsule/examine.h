/* All that is learned from a capsule: values, reruns and the instruction, in that order. */
#ifndef GTRACE_CAPSULE_EXAMINE_H
#define GTRACE_CAPSULE_EXAMINE_H

#include "capsule/trial.h"

struct examination {
    /* Set these, and leave the rest zero. The results go into the capsule's incident. */
    struct capsule *capsule;
    const char *driver;                                         /* as in struct gpu_choice */
    uint64_t deadline_ns;                                       /* 0 for none */
    void (*on_progress)(const struct examination *examination); /* may be NULL */
    void *context;

    struct arena arena;
    struct plan plan;
    struct trial trial;
    struct trace_rerun **reruns; /* by step; NULL for those that are no suspects */
};

void examination_deinit(struct examination *examination);

/* Plans, and reads the first suspects' values. Needs no GPU. False when memory runs out. */
bool examination_begin(struct examination *examination);

/* Whether the capsule holds anything that can be shown or run. */
bool examination_has_material(const struct examination *examination);

/* Runs the suspects again, and then the first with core dumps on. Each fault takes a child. */
void examination_rerun(struct examination *examination);

/*
 * Runs in this process, up to the first fault. With a step, only that; otherwise each stream's
 * steps in order.
 */
void examination_rerun_here(struct examination *examination, const struct plan_step *step);

#endif
