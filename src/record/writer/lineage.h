/* The process's ancestors, from /proc. Thread-safe. */
#ifndef GTRACE_RECORD_WRITER_LINEAGE_H
#define GTRACE_RECORD_WRITER_LINEAGE_H

#include "support/buffer.h"

/*
 * The topmost ancestor that belongs to the same run, or else this process. An ancestor belongs if
 * it has libgtrace mapped, or if it runs the same executable and would load libgtrace on using
 * CUDA. A shell or a container's init does neither, so what it starts in turn are separate runs.
 */
uint32_t lineage_root(void);

/* True if the process had this variable when it started. */
bool lineage_started_with(uint32_t pid, const char *variable);

/* Appends the file /proc/PID/NAME, or nothing if it cannot be read. */
void lineage_read(uint32_t pid, const char *name, struct buffer *out);

#endif
