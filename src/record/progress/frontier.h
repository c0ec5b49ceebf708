/* Finds how far a stream has got. For the watcher alone, which holds context_lifetime. */
#ifndef GTRACE_RECORD_PROGRESS_FRONTIER_H
#define GTRACE_RECORD_PROGRESS_FRONTIER_H

#include "record/state/stream.h"

/*
 * Queries the stream's events, removes the operations that have finished, and notes the frontier.
 * Gives CUDA_SUCCESS when no mark is left, CUDA_ERROR_NOT_READY when one is, or a query's error.
 */
CUresult frontier_advance(struct stream *stream);

struct stall {
    uint64_t since_ns;
    uint64_t length_ns;
    uint64_t entered_ns;               /* of the frontier's call; 0 when no work is unfinished */
    const struct signature *signature; /* likewise; NULL then */
};

/* How long the frontier has been seen in one place. Others than the watcher hold history_lock. */
struct stall frontier_stall(const struct stream *stream);

#endif
