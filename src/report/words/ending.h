/* How a process ended, or where it stands, in words. They hold raw text. */
#ifndef GTRACE_REPORT_WORDS_ENDING_H
#define GTRACE_REPORT_WORDS_ENDING_H

#include "analyze/diagnosis/diagnosis.h"

/* For a run that failed on the host, was interrupted, or is stuck. Otherwise NULL. */
const char *ending_headline(const struct diagnosis *diagnosis, struct arena *arena);

/* "KeyError: features" */
const char *exception_words(const struct trace_exception *exception, struct arena *arena);

/* What follows "was": "asleep", "waiting for a lock or another thread". Never NULL. */
const char *wait_words(enum gtrace_wait wait);

/* "sleep", "lock", and so on, for JSON. NULL if it is unknown. */
const char *wait_name(enum gtrace_wait wait);

/* For a thread that stays at this place, such as " at data.py:14". `who` is "it" or "rank 1". */
const char *stuck_advice(enum gtrace_wait wait, const char *who, const char *place,
                         struct arena *arena);

#endif
