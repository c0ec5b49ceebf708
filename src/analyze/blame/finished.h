/* Kernels that were seen to finish, and may have faulted even so. Private to analysis. */
#ifndef GTRACE_ANALYZE_BLAME_FINISHED_H
#define GTRACE_ANALYZE_BLAME_FINISHED_H

#include "analyze/blame/suspect.h"

enum finished_work {
    FINISHED_BESIDE_OTHERS, /* only if several streams may have been at work */
    FINISHED_ANYWHERE,
};

/*
 * Appends them to the suspects, if the fault is of a kind that can outlast its kernel. Later
 * kernels of its stream may finish too, so these are all that can hold the faulting instruction.
 * Gives how many of them have finished work behind them.
 */
size_t finished_find(struct blame *blame, const struct trace_incident *incident,
                     enum finished_work which, struct arena *arena);

#endif
