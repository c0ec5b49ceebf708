/* Adds the results of later reruns to the trace of their fault. */
#ifndef GTRACE_TOOLS_LOAD_AMEND_H
#define GTRACE_TOOLS_LOAD_AMEND_H

#include "trace/model.h"

/* The trace keeps its own values, which came from all of the job's memory. Says why if it fails. */
bool amend_trace(const char *path, const struct trace_incident *rerun);

#endif
