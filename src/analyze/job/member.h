/* One trace's part in a job. */
#ifndef GTRACE_ANALYZE_JOB_MEMBER_H
#define GTRACE_ANALYZE_JOB_MEMBER_H

#include "analyze/diagnosis/diagnosis.h"

enum job_role {
    JOB_ROLE_OTHER_RUN, /* not of the latest job; it only counts towards code or card */
    JOB_ROLE_HEALTHY,   /* no failure is recorded */
    JOB_ROLE_FIRST,     /* failed first, or too close to the first to tell */
    JOB_ROLE_FOLLOWED,  /* failed later, or only as a result */
    JOB_ROLE_WAITING,   /* stalled in a collective */
    JOB_ROLE_ABSENT,    /* did not arrive at the collective that others wait in */
};

/* One of a member's calls of NCCL. Its site means nothing here. */
struct job_call {
    uint64_t communicator;
    struct trace_collective facts;
    const char *location;
    bool is_awaited;
};

/* A mean step. All zeros is unknown. */
struct job_pace {
    uint64_t step_ns;
    uint64_t collective_ns; /* in which its GPU ran nothing else */
    uint64_t launches;
};

/* Where its leading thread stood when it was last heard from, or raised an exception. */
struct job_stand {
    uint64_t key; /* of the stack; 0 if none is known, and then only the exception is set */
    const char *location;
    enum gtrace_wait wait;
    uint64_t quiet_ns;
    const char *exception;            /* its type */
    ARRAY(struct trace_frame) frames; /* the report's: the few to show, outermost first */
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
    uint64_t nan_unix_ns;    /* when it first saw a NaN that matters, or 0 */
    uint64_t clock_error_ns;
    enum verdict verdict;
    enum confidence confidence;
    uint32_t error;
    uint32_t signal;
    uint32_t exit_status;
    bool raised;            /* an exception that was neither Ctrl-C's nor its peers' doing */
    bool raised_from_peers; /* as after a time-out */
    bool was_cancelled;     /* its collective was */
    bool out_of_memory;
    bool rejected; /* its headline is an error that was not sticky */
    bool ended;
    bool running;
    bool cut_off;
    bool has_postmortem;
    bool is_idle;       /* it gave a GPU no work, and met no error */
    bool was_asked_for; /* the user named it, so it stays even if it is idle */
    bool waits_for_peers;
    bool is_stalled;     /* in a kernel that waits for peers, though perhaps not for long */
    bool failed_in_wait; /* its fault is in such a kernel, whose peer may have gone */
    bool blames_hardware;
    uint64_t allocations;
    uint64_t collectives; /* NCCL kernels launched */
    uint64_t waiting_in;  /* the number of the one that it is stalled in, or 0 */
    struct trace_membership world;
    bool calls_are_read; /* the trace was read far enough for the next three */
    ARRAY(struct trace_membership) memberships;
    ARRAY(struct job_call) calls; /* the latest of each sequence, and those up to an awaited one */
    const char *kernel;           /* the best suspect's, mangled */
    const char *location;         /* its line */
    const char *gpu_uuid;         /* where it failed, or else the only GPU that it used */
    uint64_t program;             /* a hash of its command line; 0 when unknown */
    struct job_stand stand;
    struct job_pace pace; /* read only for a job in which nothing failed */

    /* The report's, since it cannot go back to the trace. */
    const char *headline;
    const char *last_call;
    uint64_t last_call_ns;

    /* Set by job_conclude(). */
    bool worker;        /* a child of another member, whose rank it inherited */
    bool came_too_late; /* it was absent until the rank that waited had gone */
    enum job_role role;
};

/* Its own part of a step. */
static inline uint64_t member_own_ns(const struct job_member *member)
{
    return member->pace.step_ns - member->pace.collective_ns;
}

#endif
