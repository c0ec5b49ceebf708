/* How a run ended, in words. They quote raw text from the traced program. */
#ifndef GTRACE_REPORT_WORDS_VERDICT_H
#define GTRACE_REPORT_WORDS_VERDICT_H

#include "analyze/diagnosis/diagnosis.h"
#include "report/words/remark.h"

/* "Device-side assert (CUDA error 710) 41.2 s into the run" */
const char *diagnosis_headline(const struct diagnosis *diagnosis, struct arena *arena);

/* On a crash, a withdrawn hang or an unfinished trace. */
remark_list diagnosis_remarks(const struct diagnosis *diagnosis, struct arena *arena);

/* "Reported 3 launches later by cuMemFree, which is not at fault". NULL unless a fault. */
const char *reporter_words(const struct diagnosis *diagnosis, struct arena *arena);

#endif
