/* Why ranks wait for their peers. Private to analysis. */
#ifndef GTRACE_ANALYZE_JOB_PEERS_H
#define GTRACE_ANALYZE_JOB_PEERS_H

#include "analyze/job/job.h"

/* Looks at the current members, whose roles are set, and marks those that are absent. */
struct standstill peers_compare(struct job *job);

#endif
