/* Sorts a job's members by where they stand, since the few that differ are the ones to look at. */
#ifndef GTRACE_ANALYZE_JOB_GROUPS_H
#define GTRACE_ANALYZE_JOB_GROUPS_H

#include "analyze/job/job.h"

/* Call once the members have their roles. */
void job_find_groups(struct job *job, struct arena *arena);

#endif
