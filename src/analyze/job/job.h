/* What several traces say together: the ranks of one job, or the failures of several runs. */
#ifndef GTRACE_ANALYZE_JOB_JOB_H
#define GTRACE_ANALYZE_JOB_JOB_H

#include "analyze/job/member.h"

/* Why ranks wait for their peers. */
enum job_stall {
    JOB_STALL_NONE,
    JOB_STALL_FAILURE,
    JOB_STALL_ABSENT,
    JOB_STALL_MAYBE_ABSENT, /* a guess, from a count or from who is not waiting */
    JOB_STALL_MISMATCH,
    JOB_STALL_ORDER, /* they wait in different calls */
    JOB_STALL_UNKNOWN,
};

enum job_cause {
    JOB_CAUSE_UNASKED, /* there is no GPU fault */
    JOB_CAUSE_TOO_LITTLE,
    JOB_CAUSE_CODE,
    JOB_CAUSE_CARD,
};

typedef ARRAY(struct job_member) member_list;

/* A call of one rank. */
struct rank_call {
    const struct job_member *member;
    const struct job_call *call;
};

struct standstill {
    enum job_stall kind;
    struct rank_call waiting; /* the call that tells most; it may be NULL */
    struct rank_call other;   /* the one that disagrees with it, or waits elsewhere */
};

/* The GPU faults of every run. A bug follows the code, and a bad card breaks whatever runs on it.
 */
struct fault_tally {
    uint64_t faults;
    uint64_t unplaced; /* on an unknown card */
    uint64_t cards;
    uint64_t kernels;
    uint64_t with_defects;
    uint64_t healthy_elsewhere; /* faults of a program that ran cleanly on another card */
    const struct job_member *example;
    /* The kernel and line that failed on the most cards. */
    struct failing_line {
        const struct job_member *example;
        uint64_t faults;
        uint64_t cards;
    } widest;
};

/* Members that have one role, and stand at one place. */
struct job_group {
    ARRAY(const struct job_member *) members;
};

/* All zeros is empty. */
struct job {
    member_list members;

    /* Set by job_conclude(), which sorts the members: the latest job's first, by rank. */
    size_t current_count;           /* how many are of the latest job */
    const struct job_member *focus; /* the trace to report in full; NULL if none failed */
    struct standstill standstill;
    enum job_cause cause;
    struct fault_tally tally;
    ARRAY(struct job_group) groups; /* the smallest first */
    /* Where nothing failed and nobody waits in NCCL: the smallest group that makes no CUDA call. */
    const struct job_group *stuck;

    /* Set by job_find_straggler(). */
    const struct job_member *straggler;  /* may be NULL */
    const struct job_member *usual_peer; /* the median rank; may be NULL */
    bool peers_wait;                     /* it spends much of a step in collectives */
    bool is_too_large_to_pace;
};

static inline member_list job_current(const struct job *job)
{
    return (member_list){.items = job->members.items, .count = job->current_count};
}

/* Copies what it needs into the arena. */
struct job_member job_member_of(const char *path, const struct diagnosis *diagnosis,
                                struct arena *arena);

/* Whether it was read from this path, and the member that was, or NULL. Both accept a NULL path. */
bool job_member_is_at(const struct job_member *member, const char *path);
struct job_member *job_member_at(struct job *job, const char *path);

/* The call that a member waits in, or NULL. */
const struct job_call *job_awaited_call(const struct job_member *member);

/* "failure", "absent", "maybe-absent", "mismatch", "order" or "unknown"; NULL for none. */
const char *job_stall_name(enum job_stall stall);

/* "other-run", "healthy", "first", "followed", "waiting" or "absent". */
const char *job_role_name(enum job_role role);

/* "too-little", "code" or "card"; NULL when unasked. */
const char *job_cause_name(enum job_cause cause);

/* The member of this run that first saw a NaN that matters, or NULL. */
const struct job_member *job_first_nan(const struct job *job);

#endif
