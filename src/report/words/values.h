/* A buffer's values in words. Safe on any decoded incident. */
#ifndef GTRACE_REPORT_WORDS_VALUES_H
#define GTRACE_REPORT_WORDS_VALUES_H

#include "trace/model.h"

/* "Parameter 3 (1,024 int64) held 0 to 999, except 1003 at element 717." */
const char *values_sentence(const struct trace_values *values, struct arena *arena);

/* The same for the guilty buffer, less the doubts that the error settles. */
const char *values_guilty_sentence(const struct trace_values *values, uint32_t error,
                                   struct arena *arena);

#endif
