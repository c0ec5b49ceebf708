/* Makes a summary from every segment, or only the last for a quick answer. Not thread-safe. */
#ifndef GTRACE_ANALYZE_USAGE_SUMMARIZE_H
#define GTRACE_ANALYZE_USAGE_SUMMARIZE_H

#include "analyze/usage/summary.h"
#include "trace/batch.h"

/* All zeros is empty. A summary must not move between its first segment and its finish. */
void summary_deinit(struct summary *summary);

/* The dictionary may grow between calls, and must stay valid until the next segment starts. */
void summary_start_segment(struct summary *summary, const struct trace_dictionary *dictionary,
                           const struct trace_checkpoint *checkpoint);
void summary_add_event(struct summary *summary, const struct trace_event *event);
void summary_end_batch(struct summary *summary, const struct trace_batch *batch);

/* Call once. Native frames that were given lines in summary->dictionary are grouped by them. */
void summary_finish(struct summary *summary);

/* The latest allocation that held summary->address, or NULL. */
const struct trace_allocation *summary_address_holder(const struct summary *summary);

#endif
