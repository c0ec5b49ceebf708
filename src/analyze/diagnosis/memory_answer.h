/* Answers "is it out of memory?". Private to analysis. */
#ifndef GTRACE_ANALYZE_DIAGNOSIS_MEMORY_ANSWER_H
#define GTRACE_ANALYZE_DIAGNOSIS_MEMORY_ANSWER_H

#include "analyze/diagnosis/diagnosis.h"

/* Sets out_of_memory and memory_answer, once the verdict and the blame are known. */
void answer_memory(struct diagnosis *diagnosis, struct arena *arena);

/* What to do about the summary's refusal. */
const char *memory_advice(const struct summary *summary, struct arena *arena);

#endif
