/* The ways in which a trace is not the whole run. */
#ifndef GTRACE_REPORT_WORDS_GAPS_H
#define GTRACE_REPORT_WORDS_GAPS_H

#include "trace/reader.h"

/* One sentence each, for lost events, trimming, damage and a cut-off end. */
trace_strings describe_gaps(const struct trace_condition *condition,
                            const struct trace_counts *counts, struct arena *arena);

#endif
