/* Quotes Python files as they were when they ran. Thread-safe, except where stated. */
#ifndef GTRACE_RECORD_STACK_PYTHON_SOURCES_H
#define GTRACE_RECORD_STACK_PYTHON_SOURCES_H

#include "trace/model.h"

/* Notes that code from this file is running. Hold the stack lock. */
void source_note_running(const char *path);

/*
 * Sets the source of one or more frames of one file. A file that changed after it was first seen
 * running gives none, since its lines may have moved.
 */
void source_quote(struct trace_frame *const *frames, size_t count, struct arena *arena);

#endif
