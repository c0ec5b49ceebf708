/* The steps of job_conclude(). Private to analysis. */
#ifndef GTRACE_ANALYZE_JOB_PARTS_H
#define GTRACE_ANALYZE_JOB_PARTS_H

#include "analyze/job/job.h"

/* Sorts the members, and sets current_count and the role of those from other runs. */
void job_select_run(struct job *job, const char *anchor_path, struct arena *arena);

/* Sets cause and cause_text from the faults of every run. */
void job_find_cause(struct job *job, struct arena *arena);

#endif
