/* What a fault may have left half written. Results point into the blame and the arena. */
#ifndef GTRACE_ANALYZE_BLAME_DOUBTS_H
#define GTRACE_ANALYZE_BLAME_DOUBTS_H

#include "analyze/blame/suspect.h"

struct doubt {
    enum doubt_kind {
        DOUBT_WRITTEN,    /* work that was stopped halfway may have written there */
        DOUBT_UNFINISHED, /* queued work may have been meant to */
        /* The rest are about all memory, and have no address or work. */
        DOUBT_OPTIMIZER,
        DOUBT_STRAY,
        DOUBT_HARDWARE,
    } kind;
    uint64_t address;
    struct work work;
};

typedef ARRAY(struct doubt) doubt_list;

/* False if some work is unknown, so that any memory may be half written. */
bool doubts_find(doubt_list *found, const struct blame *blame, struct arena *arena);

#endif
