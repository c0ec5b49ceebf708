/* The GPU code of graph markers. */
#ifndef GTRACE_RECORD_PROGRESS_MARKER_CODE_H
#define GTRACE_RECORD_PROGRESS_MARKER_CODE_H

#include "record/state/context.h"

/*
 * mark_node(uint8_t *flag) sets its flag.
 * mark_replay(uint32_t *counter, uint8_t *flags, uint32_t count) opens a replay. It adds one to the
 * counter before it clears the flags and one after, so an odd counter means that they are stale.
 */
enum {
    MARK_REPLAY_THREADS = 64,
};

/*
 * Whether the context, which may be NULL, has them. Loading code waits for running kernels, so it
 * is done only if markers are wanted and no work is unfinished. Never call it inside a launch.
 */
bool marker_code_load(struct context *context);

#endif
