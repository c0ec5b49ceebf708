/* The NaNs that a program read back, and what the watch found, in words. */
#ifndef GTRACE_REPORT_WORDS_NANS_H
#define GTRACE_REPORT_WORDS_NANS_H

#include "analyze/diagnosis/diagnosis.h"

#define WATCH_ADVICE                                                                               \
    "Run again with GTRACE_NAN=1, or gtrace run --nan, to find where the NaN is made."

/* "read", "optimizer" or "assert"; NULL for none. */
const char *harm_name(uint32_t harm);

const char *nan_headline(const struct diagnosis *diagnosis, struct arena *arena);

/* These two lead to a line, and have no stop. The second is NULL if the watch found no origin. */
const char *nan_read_words(const struct trace_nan_read *line, struct arena *arena);
const char *nan_origin_words(const struct diagnosis *diagnosis, struct arena *arena);

/* For a run in which a NaN is known to matter. NULL if the watch was on and found nothing. */
const char *nan_advice(const struct diagnosis *diagnosis, struct arena *arena);

#endif
