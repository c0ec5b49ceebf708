/* Runs steps again on a GPU. A fault ends its process's CUDA, so a trial lasts until the first. */
#ifndef GTRACE_CAPSULE_TRIAL_H
#define GTRACE_CAPSULE_TRIAL_H

#include "capsule/gpu.h"
#include "capsule/plan.h"
#include "trace/assertion_text.h"

/* Neighbouring steps of the plan, run in order from the job's memory. */
struct sequence {
    size_t first;
    size_t count;
    bool is_alone; /* one step, whose result is its own */
};

struct step_result {
    struct trace_attempt alone;
    struct trace_attempt in_order;
    uint32_t refusal; /* the error with which the driver would not load or launch it */
    bool unread;      /* some of its memory could not be copied */
};

/* Shared with the trials' processes. */
struct trial_log {
    char trouble[TROUBLE_SIZE];
    bool lacked_room;        /* is that trouble */
    uint64_t free_bytes;     /* of the GPU, once the trial had its context */
    _Atomic size_t sequence; /* the one that is running, or their count after the last */
    _Atomic size_t step;
    _Atomic uint64_t step_began_ns; /* 0 between steps */
    struct step_result results[];   /* by step */
};

struct trial {
    const struct capsule *capsule;
    const struct plan *plan;
    const struct memory_source *memory;
    const char *driver;   /* as in struct gpu_choice */
    uint64_t deadline_ns; /* 0 for none */
    struct trial_log *log;
    int core_dump;          /* a file for the driver to write one to, or -1 */
    uint64_t step_limit_ns; /* 0 for none */
};

/* Sets up the log. False when memory runs out. */
bool trial_init(struct trial *trial);
void trial_deinit(struct trial *trial);

/* In this process, for a debugger or a sanitizer to watch. */
void trial_run_here(const struct trial *trial, const struct sequence *sequences, size_t count);

/*
 * In a child process. Gives how many of the sequences were dealt with; the last of those may have
 * failed or timed out. If the log has a trouble, no more can be run.
 */
size_t trial_run(const struct trial *trial, const struct sequence *sequences, size_t count,
                 struct assertion_reader *printed);

#endif
