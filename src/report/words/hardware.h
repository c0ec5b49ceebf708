/* NVML's readings at a failure, in words. */
#ifndef GTRACE_REPORT_WORDS_HARDWARE_H
#define GTRACE_REPORT_WORDS_HARDWARE_H

#include "analyze/diagnosis/diagnosis.h"
#include "report/words/remark.h"

/* On each GPU's readings, those that blame it first. */
remark_list hardware_remarks(const struct diagnosis *diagnosis, struct arena *arena);

/* The failed GPU's readings in a few words, perhaps none. NULL if some GPU's deserve more. */
const char *hardware_in_brief(const struct diagnosis *diagnosis, struct arena *arena);

#endif
