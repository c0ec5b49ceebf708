/* The text of source lines. Thread-safe. */
#ifndef GTRACE_SYMBOLS_SOURCE_H
#define GTRACE_SYMBOLS_SOURCE_H

#include "support/arena.h"

#include <stdint.h>

/*
 * A file's text, for the caller to free. NULL if it is too large, or was changed after this time of
 * the wall clock, since its lines may have moved.
 */
char *source_text(const char *path, uint64_t unchanged_since_ns);

/* A line of the text, counted from 1, trimmed and of bounded length. NULL if it is blank. */
const char *source_line(const char *text, uint32_t number, struct arena *arena);

/* Both in one, for a file of which one line is wanted. */
const char *source_line_of(const char *path, uint32_t number, uint64_t unchanged_since_ns,
                           struct arena *arena);

#endif
