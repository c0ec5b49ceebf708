/* The bytes of each line's tensors over a run, from its censuses. Not thread-safe. */
#ifndef GTRACE_ANALYZE_USAGE_TENSOR_HISTORY_H
#define GTRACE_ANALYZE_USAGE_TENSOR_HISTORY_H

#include "support/map.h"
#include "trace/model.h"

enum {
    HISTORY_POINTS = 256
};

struct tensor_series {
    uint32_t site; /* one of the line's */
    uint64_t most_bytes;
    uint64_t bytes[HISTORY_POINTS];
};

/* All zeros is empty. When it is full, every other point goes. */
struct tensor_history {
    uint64_t times_ns[HISTORY_POINTS];
    size_t count;
    ARRAY(struct tensor_series *) lines; /* once it is finished, by their most bytes */

    uint64_t censuses;
    unsigned halvings;
    struct map by_line;
};

void tensor_history_deinit(struct tensor_history *history);
void tensor_history_add(struct tensor_history *history, const struct trace_dictionary *dictionary,
                        const struct trace_census *census, uint64_t time_ns, struct arena *arena);
void tensor_history_finish(struct tensor_history *history);

#endif
