/*
 * What `gtrace doctor` finds out about a machine. Whatever runs NVIDIA's code or the user's Python
 * does so in a child process with a time limit, so a crash or a hang there is one more fact.
 */
#ifndef GTRACE_TOOLS_DOCTOR_FACTS_H
#define GTRACE_TOOLS_DOCTOR_FACTS_H

#include "kmd/kmd.h"
#include "record/profile/refusal.h"
#include "support/array.h"
#include "support/isolate.h"

#include <limits.h>
#include <stdint.h>

enum {
    DOCTOR_MAX_GPUS = 64
};

/* In order. A probe that ends early says which one it was in. */
enum probe_step {
    STEP_DRIVER,
    STEP_CUPTI,
    STEP_TIMING,
    STEP_COUNTERS,
    STEP_NVML,
    STEP_MEMORY,
    STEP_DONE,
};

struct gpu_facts {
    char name[128];
    int compute_major;
    int compute_minor;
    size_t bytes;
};

/* Holds no pointer but to constants, since the child process fills it in. */
struct cuda_facts {
    enum probe_step step;
    char ending[ENDING_SIZE]; /* "crashed (...)" or "did not answer ...", if the step is not
                                 STEP_DONE */

    bool has_driver;
    int cuda_version; /* the newest that the driver supports, as 1000 * major + 10 * minor */
    int init_result;
    char init_result_name[64];
    int gpu_count;
    struct gpu_facts gpus[DOCTOR_MAX_GPUS];

    char cupti_path[PATH_MAX]; /* empty if none loads */
    bool can_trace;
    bool can_time;
    bool counters_tried;
    bool can_count;
    struct refusal refusal; /* of the first of those three that was refused */

    bool has_nvml;
    char driver_version[80];

    bool has_buffer; /* on cuda:0, to read back */
    bool read_back;
    enum kmd_reach reach;
};

/* `cupti` names the libcupti to load, or is NULL for the usual search. */
void probe_cuda(struct cuda_facts *facts, const char *cupti, uint64_t limit_ns);

struct freeze_facts {
    unsigned trials; /* that were finished */
    uint64_t shortest_ns;
    char ending[ENDING_SIZE]; /* what became of the next trial; empty if all were finished */
};

/* Causes faults on cuda:0, each in a process of its own. */
void probe_freeze(struct freeze_facts *facts, uint64_t limit_ns);

struct python_facts {
    bool answered;
    char implementation[32]; /* "cpython" */
    int major;
    int minor;
    bool free_threaded;
    char path[PATH_MAX];
    char cupti_path[PATH_MAX]; /* among its packages, or empty */
};

void probe_python(struct python_facts *facts, const char *program, uint64_t limit_ns);

struct conflict {
    const char *text;
    const char *remedy;
    bool takes_cupti; /* rather than the counters alone, or only at times */
};

typedef ARRAY(struct conflict) conflict_list;

/* Other CUPTI clients that the environment sets up, and running users of the counters. */
void find_conflicts(conflict_list *conflicts, struct arena *arena);

#endif
