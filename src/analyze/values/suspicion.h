/* Which of a launch's values can have caused its error. Safe on any decoded incident. */
#ifndef GTRACE_ANALYZE_VALUES_SUSPICION_H
#define GTRACE_ANALYZE_VALUES_SUSPICION_H

#include "analyze/incident/work.h"

/* False if the first outlier, used as an index or an address, cannot have led to the fault. */
bool outliers_may_explain(const struct trace_values *values, const struct work *work);

/* Whether they may lie past the end of the buffer. */
bool outliers_are_doubtful(const struct trace_values *values);

/* The buffer that could explain this error, or NULL. */
const struct trace_values *values_most_guilty(const struct trace_rerun *rerun, uint32_t error);

/* Whether a short report shows it: the guilty buffer, or the inputs of an assert that has none. */
bool values_are_telling(const struct trace_values *values, const struct trace_rerun *rerun,
                        uint32_t error);

/* Whether its integers are no mere wrong indices, but look like other data. */
bool values_are_nonsense(const struct trace_values *values);

#endif
