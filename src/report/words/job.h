/* What several traces say together, in words. */
#ifndef GTRACE_REPORT_WORDS_JOB_H
#define GTRACE_REPORT_WORDS_JOB_H

#include "analyze/job/job.h"
#include "report/words/remark.h"

struct job_words {
    const struct job *job;
    const char *headline;              /* who failed first, or who did not arrive */
    remark_list remarks;               /* followers, missing ranks, clock doubts, runs left out */
    const char *cause;                 /* the code or the card; NULL if there is no GPU fault */
    const struct job_member *standing; /* an absent rank whose stack is known, or NULL */
};

struct job_words job_words_of(const struct job *job, struct arena *arena);

/* For the ranks that wait, in place of their own. May be NULL. */
const char *job_advice(const struct job *job, struct arena *arena);

/* As job_member_of(), with the sentences that outlive the member's trace. */
struct job_member job_member_with_words(const char *path, const struct diagnosis *diagnosis,
                                        struct arena *arena);

/* "rank 3", "process 812", or "process 812 of rank 3". */
const char *job_member_name(const struct job_member *member, struct arena *arena);

/* "rank 3", or "ranks 0-2,4-1023". */
const char *job_group_name(const struct job_group *group, struct arena *arena);

/* "Rank 1 made no CUDA call for 9 s, and was asleep at", which its frames follow. */
const char *job_stand_words(const struct job_member *member, struct arena *arena);

#endif
