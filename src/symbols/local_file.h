/* Files that a trace names. Such a path may lead anywhere, so only regular files are opened. */
#ifndef GTRACE_SYMBOLS_LOCAL_FILE_H
#define GTRACE_SYMBOLS_LOCAL_FILE_H

#include "support/arena.h"

#include <stdint.h>

/* A descriptor for reading, or -1. NULL, a FIFO or a device gives -1 without being opened. */
int local_file_open(const char *path);

bool local_file_changed_since(int descriptor, uint64_t unix_ns);

/* One line without its indentation. NULL if there is none, or the file has changed since. */
const char *local_file_line(const char *path, uint32_t line, uint64_t unix_ns, struct arena *arena);

#endif
