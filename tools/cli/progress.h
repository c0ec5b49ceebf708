/* A progress bar on stderr. It appears only on a terminal, and only when the work takes long. */
#ifndef GTRACE_TOOLS_CLI_PROGRESS_H
#define GTRACE_TOOLS_CLI_PROGRESS_H

#include <stdbool.h>
#include <stdint.h>

struct progress_bar {
    bool enabled;
    bool drawn;
    uint64_t next_ns;
};

void progress_bar_init(struct progress_bar *bar);

/* The share is from 0 to 1. Cheap enough to call for each batch. */
void progress_bar_update(struct progress_bar *bar, double share);

/* Erases the bar. Call it before printing results; calling it twice is harmless. */
void progress_bar_deinit(struct progress_bar *bar);

#endif
