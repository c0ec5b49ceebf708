/* Spreads independent pieces of work over the processors that this process may use. */
#ifndef GTRACE_TOOLS_CLI_PARALLEL_H
#define GTRACE_TOOLS_CLI_PARALLEL_H

#include <stddef.h>

/* Calls work() on each item of an array, and waits. Without threads, the caller does it all. */
void parallel_for_each(void *items, size_t count, size_t item_size, void (*work)(void *item));

#endif
