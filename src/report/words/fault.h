/* The driver's record of a fault, in words. Safe on any decoded incident. */
#ifndef GTRACE_REPORT_WORDS_FAULT_H
#define GTRACE_REPORT_WORDS_FAULT_H

#include "analyze/diagnosis/diagnosis.h"

/* NULL if there is none. It leads into the frames of the post-mortem's instruction. */
const char *access_words(const struct diagnosis *diagnosis, struct arena *arena);

#endif
