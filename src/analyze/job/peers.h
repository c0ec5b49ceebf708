/* Why ranks wait for their peers. Private to analysis. */
#ifndef GTRACE_ANALYZE_JOB_PEERS_H
#define GTRACE_ANALYZE_JOB_PEERS_H

#include "analyze/job/job.h"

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

/* Looks at the current members, whose roles are set, and marks those that are absent. */
struct standstill peers_compare(struct job *job);

#endif
