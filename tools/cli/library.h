/* Finds the libgtrace.so that belongs to this gtrace. */
#ifndef GTRACE_TOOLS_CLI_LIBRARY_H
#define GTRACE_TOOLS_CLI_LIBRARY_H

#include "support/arena.h"

/*
 * The library's absolute path, or NULL. Only places relative to this program's real path are
 * tried, so an installed tree can be moved and never picks up another tree's library.
 */
const char *library_find(struct arena *arena);

#endif
