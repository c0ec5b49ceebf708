/* The blocks that a framework's own allocator holds, and what it freed lately. Thread-safe. */
#ifndef GTRACE_RECORD_STATE_TENSORS_H
#define GTRACE_RECORD_STATE_TENSORS_H

#include "trace/model.h"

void tensors_add(uint64_t address, uint64_t size);
void tensors_free(uint64_t address, uint64_t size);

/* Adds those that were live at any time since this one. */
void tensors_export(struct trace_incident *incident, uint64_t since_ns, struct arena *arena);

#endif
