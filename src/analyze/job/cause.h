/* A bug follows the code from card to card. A bad card breaks whatever runs on it. */
#ifndef GTRACE_ANALYZE_JOB_CAUSE_H
#define GTRACE_ANALYZE_JOB_CAUSE_H

#include "analyze/job/job.h"

/* Sets the tally and the cause from the faults of every run. */
void job_find_cause(struct job *job, struct arena *arena);

#endif
