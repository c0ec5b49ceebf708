/* Lists who holds memory: lines, with their tensors in place of PyTorch's pools. Private. */
#ifndef GTRACE_ANALYZE_USAGE_HOLDERS_H
#define GTRACE_ANALYZE_USAGE_HOLDERS_H

#include "analyze/usage/live_memory.h"

/* Fills in the summary's holders and tensors. The census's sites are the summary's. */
void holders_list(struct live_memory *memory, const struct trace_census *census);

#endif
