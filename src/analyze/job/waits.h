/* Whether a process waits for its peers, and in which of NCCL's calls. Private to analysis. */
#ifndef GTRACE_ANALYZE_JOB_WAITS_H
#define GTRACE_ANALYZE_JOB_WAITS_H

#include "analyze/job/member.h"

/* Sets the member's waits, communicators and calls. */
void waits_describe(struct job_member *member, const struct diagnosis *diagnosis,
                    struct arena *arena);

#endif
