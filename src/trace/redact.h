/* Takes the secrets out of a trace's records. New text goes into the arena. Thread-safe. */
#ifndef GTRACE_TRACE_REDACT_H
#define GTRACE_TRACE_REDACT_H

#include "trace/model.h"

/* The recorder does this before it writes, and the reader again for traces of older releases. */
void trace_redact_process(struct trace_process *process, struct arena *arena);

void trace_redact_sources(struct trace_dictionary *dictionary, struct arena *arena);

#endif
