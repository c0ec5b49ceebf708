/*
 * What GTRACE_MARKERS and GTRACE_GRAPH_STRIDE mean for the rest of the recorder, which asks these
 * questions and never compares the settings. The answers do not change during a run.
 */
#ifndef GTRACE_RECORD_HOST_MODE_H
#define GTRACE_RECORD_HOST_MODE_H

#include "record/host/settings.h"

/* Whether operations get marks. If not, only a synchronisation shows that work has finished. */
static inline bool mode_marks_streams(void)
{
    return settings.markers != GTRACE_MARKERS_OFF;
}

/* Whether a mark is also a write to pinned memory, which can still be read after a fault. */
static inline bool mode_marks_memory(void)
{
    return settings.markers == GTRACE_MARKERS_MEMORY;
}

static inline bool mode_marks_graphs(void)
{
    return settings.graph_stride && mode_marks_streams();
}

/*
 * Whether gtrace may ask the driver about streams, kernels and graphs from inside the program's
 * calls. Without marks it does not, so that this mode can rule gtrace out as a cause of trouble.
 */
static inline bool mode_asks_driver(void)
{
    return mode_marks_streams();
}

static inline bool mode_watches_nans(void)
{
    return settings.watch_nans && mode_asks_driver();
}

#endif
