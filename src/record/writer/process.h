/* The process block. Reads the environment, so nothing may change that meanwhile. */
#ifndef GTRACE_RECORD_WRITER_PROCESS_H
#define GTRACE_RECORD_WRITER_PROCESS_H

#include "trace/model.h"

/* What cannot be found out is left empty. */
void process_describe(struct trace_process *process, struct arena *arena);

#endif
