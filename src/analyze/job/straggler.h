/* Which rank of a healthy job holds the others up. */
#ifndef GTRACE_ANALYZE_JOB_STRAGGLER_H
#define GTRACE_ANALYZE_JOB_STRAGGLER_H

#include "analyze/job/job.h"

/* For a concluded job whose members have their paces. */
void job_find_straggler(struct job *job, struct arena *arena);

#endif
