/* Why the confidence is what it is, and the evidence on a suspect. */
#ifndef GTRACE_REPORT_WORDS_BLAME_H
#define GTRACE_REPORT_WORDS_BLAME_H

#include "analyze/blame/suspect.h"

/* One or two sentences. The incident may be NULL if nothing failed. */
const char *blame_words(const struct blame *blame, const struct trace_incident *incident,
                        struct arena *arena);

/* "its kernel never ran before" */
const char *clue_words(enum clue clue);

#endif
