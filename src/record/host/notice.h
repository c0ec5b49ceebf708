/* What the library tells the user. Thread-safe. */
#ifndef GTRACE_RECORD_HOST_NOTICE_H
#define GTRACE_RECORD_HOST_NOTICE_H

#include "trace/batch.h"

/* Prints "gtrace: " and one printable line to stderr, and keeps the line for the trace. */
void notice(enum gtrace_note_kind kind, const char *format, ...) PRINTF_LIKE(2, 3);

/* Keeps a note for the trace and prints nothing. The remedy may be NULL. */
void notice_keep(enum gtrace_note_kind kind, const char *text, const char *remedy);
void notice_keep_note(struct trace_note note); /* its time is set here */

/* Writes to stderr. A closed, broken or full one neither blocks for long nor raises SIGPIPE. */
void notice_print(const char *text);

/*
 * For another writer, which prints a line in pieces: open before each piece, and close after the
 * last. Notices then go between its lines. Neither side waits for long.
 */
void notice_open_line(void);
void notice_close_line(void);

/* Appends the kept notes from the `first` on, and gives how many there are in all. */
size_t notice_export(struct trace_batch *batch, struct arena *arena, size_t first);

#endif
