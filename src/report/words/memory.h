/* A run's memory in words. */
#ifndef GTRACE_REPORT_WORDS_MEMORY_H
#define GTRACE_REPORT_WORDS_MEMORY_H

#include "analyze/diagnosis/diagnosis.h"

/* One line that answers "is it out of memory?". */
const char *memory_answer(const struct diagnosis *diagnosis, struct arena *arena);

/* The same as a clause, or NULL if there is more to say. */
const char *memory_in_brief(const struct diagnosis *diagnosis);

/* What to do about the refused allocation. */
const char *memory_advice(const struct diagnosis *diagnosis, struct arena *arena);

/* One sentence on what summary->address is or was. */
const char *address_words(const struct summary *summary, struct arena *arena);

#endif
