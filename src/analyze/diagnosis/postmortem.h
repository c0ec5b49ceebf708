/* The post-mortem's results in words. Safe on any decoded incident. */
#ifndef GTRACE_ANALYZE_DIAGNOSIS_POSTMORTEM_H
#define GTRACE_ANALYZE_DIAGNOSIS_POSTMORTEM_H

#include "analyze/diagnosis/diagnosis.h"

/* "reproduced", "other-failure", "passed", "timed-out", "not-replayable" or "not-run". */
const char *rerun_verdict(const struct trace_rerun *rerun, const struct trace_incident *incident);

/* "Run again from the saved memory, it fails the same way." NULL if there is nothing to say. */
const char *rerun_sentence(const struct trace_rerun *rerun, const struct trace_incident *incident,
                           struct arena *arena);

/* "That run stopped on an illegal address in block 2, in the warp of thread 32." May be NULL. */
const char *instruction_sentence(const struct trace_instruction *instruction, struct arena *arena);

/* Sets the diagnosis's assertion and its sentences on the post-mortem, once it has its blame. */
void diagnose_postmortem(struct diagnosis *diagnosis, struct arena *arena);

#endif
