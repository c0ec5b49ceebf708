/* Takes out of a job the traces that add no process of interest: copies, and idle helpers. */
#ifndef GTRACE_ANALYZE_JOB_PRUNE_H
#define GTRACE_ANALYZE_JOB_PRUNE_H

#include "analyze/job/job.h"

/*
 * Keeps the fullest of each process's traces. The anchor, which may be NULL, wins a tie, and with
 * keeps_anchor it always wins. Gives the path that now stands for it. Call before job_conclude().
 */
const char *job_drop_copies(struct job *job, const char *anchor, bool keeps_anchor,
                            struct arena *arena);

/* Drops idle processes that are not ranks. Call after job_select_run(), whose order it keeps. */
void job_drop_helpers(struct job *job);

#endif
