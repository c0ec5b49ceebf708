/* The post-mortem's results in words. Safe on any decoded incident. */
#ifndef GTRACE_REPORT_WORDS_POSTMORTEM_H
#define GTRACE_REPORT_WORDS_POSTMORTEM_H

#include "analyze/diagnosis/diagnosis.h"

/* "Run again from the saved memory, it fails the same way." NULL if there is nothing to say. */
const char *rerun_sentence(const struct trace_rerun *rerun, const struct trace_incident *incident,
                           struct arena *arena);

/* "That run stopped on an illegal address in block 2, in the warp of thread 32." May be NULL. */
const char *instruction_sentence(const struct trace_instruction *instruction, struct arena *arena);

/* What the post-mortem lacks, or that nothing failed again. May be NULL. */
const char *postmortem_remark(const struct diagnosis *diagnosis, struct arena *arena);

/* The assertion that failed, and where that was seen. May be NULL. */
const char *assertion_words(const struct diagnosis *diagnosis, struct arena *arena);

#endif
