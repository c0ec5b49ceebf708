/* Works out who failed first, who followed and who did not arrive. */
#ifndef GTRACE_ANALYZE_JOB_CONCLUDE_H
#define GTRACE_ANALYZE_JOB_CONCLUDE_H

#include "analyze/job/job.h"

/* The job is that of the member with this path, or the latest to start if it is NULL. */
void job_conclude(struct job *job, const char *anchor_path, struct arena *arena);

#endif
