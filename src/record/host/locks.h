/* The order of the recorder's locks. A thread that holds one takes only those listed after it. */
#ifndef GTRACE_RECORD_HOST_LOCKS_H
#define GTRACE_RECORD_HOST_LOCKS_H

#include "support/lock.h"

enum lock_rank {
    RANK_COLLECTOR,
    RANK_ENCODER,
    RANK_CONTEXT_SETUP,
    RANK_CONTEXT_LIFETIME,
    RANK_STREAM_ORDER,
    RANK_HISTORY,
    RANK_SUBSCRIPTION,
    RANK_SUBSCRIBER,
    RANK_FLUSH,
    RANK_ACTIVITY,
    RANK_STREAMS,
    RANK_ALLOCATIONS,
    RANK_GRAPH_CHANGES,
    RANK_GRAPHS,
    RANK_CAPTURES,
    RANK_FORKS,
    RANK_FUNCTIONS,
    RANK_STACKS,
    RANK_DEVICES,
    RANK_XID_SETUP,
    RANK_OUTPUT,
    RANK_NAN_WATCH,
    RANK_LEAF, /* no lock is taken under any of these */
};

#endif
