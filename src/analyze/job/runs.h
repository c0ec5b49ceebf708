/* Reruns inside one allocation share a job id, so runs are also told apart by their times. */
#ifndef GTRACE_ANALYZE_JOB_RUNS_H
#define GTRACE_ANALYZE_JOB_RUNS_H

#include "analyze/job/job.h"

/* Sorts the members, and sets current_count and the role of those from other runs. */
void job_select_run(struct job *job, const char *anchor_path, struct arena *arena);

#endif
