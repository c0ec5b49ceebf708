/*
 * All threads' rings as one sequence of calls, in the order in which they returned. The collector
 * drains it, and its latest part is an incident's history.
 */
#ifndef GTRACE_RECORD_STATE_HISTORY_H
#define GTRACE_RECORD_STATE_HISTORY_H

#include "record/state/exporter.h"
#include "record/state/ring.h"

/* For a call that has returned, and is not the thread's call in flight. Counted as lost if need be.
 */
void history_append(struct ring *ring, const struct operation *operation);

/* Thread-safe. The first is for a call that no ring had room for. */
void history_lose_call(const struct signature *signature);
void history_count_lost(uint64_t events);

/*
 * For the collector: visits what has returned since the last drain, frees the pages that are no
 * longer needed, and gives the counts up to there.
 */
struct trace_counts history_drain(void (*visit)(const struct operation *operation));

struct returned_call {
    const struct operation *operation; /* in a ring */
    size_t order;
};

typedef ARRAY(struct returned_call) call_list;

struct history_selection {
    struct arena arena;
    call_list calls;
    struct trace_counts counts;
};

/*
 * The watcher needs history_lock each millisecond, and copying the calls takes longer. So under
 * that lock they are only selected, which keeps their pages from being freed. Export must follow,
 * without the lock: it fills in the incident's recent calls and counts. Start from all zeros.
 */
void history_select(struct history_selection *selection);
void history_export(struct history_selection *selection, struct exporter *exporter,
                    struct trace_incident *incident);

#endif
