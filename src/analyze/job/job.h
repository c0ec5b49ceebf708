/* What several traces say together: the ranks of one job, or the failures of several runs. */
#ifndef GTRACE_ANALYZE_JOB_JOB_H
#define GTRACE_ANALYZE_JOB_JOB_H

#include "analyze/diagnosis/diagnosis.h"

enum job_role {
    JOB_ROLE_OTHER_RUN, /* not of the latest job; it only counts towards code or card */
    JOB_ROLE_HEALTHY,   /* no failure is recorded */
    JOB_ROLE_FIRST,     /* failed first, or too close to the first to tell */
    JOB_ROLE_FOLLOWED,  /* failed later, or only as a result */
    JOB_ROLE_WAITING,   /* stalled in a collective */
    JOB_ROLE_ABSENT,    /* did not arrive at the collective that others wait in */
};

/* The little that is kept of each trace, so that the trace can be closed. Strings may be NULL. */
struct job_member {
    const char *path;
    const char *job;
    bool job_reusable;
    const char *lineage;
    const char *host;
    uint32_t pid;
    uint32_t parent_pid;
    bool ranked;
    uint32_t rank;
    uint32_t world_size;
    uint64_t started_unix_ns;
    uint64_t last_unix_ns;   /* the latest moment that the trace covers */
    uint64_t failed_unix_ns; /* 0 without a failure; for a hang, when the stall began */
    uint64_t clock_error_ns;
    enum verdict verdict;
    enum confidence confidence;
    uint32_t error;
    uint32_t signal;
    bool out_of_memory;
    bool ended;
    bool running;
    bool waits_for_peers;
    bool blames_hardware;
    uint64_t collectives; /* launched */
    uint64_t waiting_in;  /* the number of the collective that it is stalled in, or 0 */
    const char *headline;
    const char *kernel;   /* the best suspect's, mangled */
    const char *location; /* its line */
    const char *gpu_uuid; /* where it failed, or else the only GPU that it used */
    uint64_t program;     /* a hash of its command line; 0 when unknown */

    /* Set by job_conclude(). */
    bool worker; /* a child of another member, whose rank it inherited */
    enum job_role role;
};

enum job_cause {
    JOB_CAUSE_UNASKED, /* there is no GPU fault */
    JOB_CAUSE_TOO_LITTLE,
    JOB_CAUSE_CODE,
    JOB_CAUSE_CARD,
};

/* All zeros is empty. */
struct job {
    ARRAY(struct job_member) members;

    /* Set by job_conclude(), which sorts the members: the latest job's first, by rank. */
    size_t current_count;           /* how many are of the latest job */
    const struct job_member *focus; /* the trace to report in full; NULL if none failed */
    const char *headline;           /* never NULL: who failed first, or who did not arrive */
    remark_list remarks;            /* followers, missing ranks, clock doubts, runs left out */
    enum job_cause cause;
    const char *cause_text; /* NULL when unasked */
};

/* Copies what it needs into the arena. False when the arena refuses. */
bool job_add(struct job *job, const char *path, const struct diagnosis *diagnosis,
             struct arena *arena);

/* "other-run", "healthy", "first", "followed", "waiting" or "absent". */
const char *job_role_name(enum job_role role);

/* "too-little", "code" or "card"; NULL when unasked. */
const char *job_cause_name(enum job_cause cause);

#endif
