/* What NVML's readings at a failure mean. Private to analysis. */
#ifndef GTRACE_ANALYZE_FINDINGS_HARDWARE_H
#define GTRACE_ANALYZE_FINDINGS_HARDWARE_H

#include "analyze/common/remark.h"
#include "trace/model.h"

/* Remarks on each GPU's readings, those that blame it first. */
void hardware_remarks(const struct trace_incident *incident, remark_list *remarks,
                      struct arena *arena);

/* The failed GPU's readings in a few words, perhaps none. NULL if some GPU's deserve more. */
const char *hardware_in_brief(const struct trace_incident *incident, struct arena *arena);

bool remarks_blame_hardware(const remark_list *remarks);

#endif
