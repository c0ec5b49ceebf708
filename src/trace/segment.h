/* Gathers what the batches of a segment define. A segment belongs to one thread. */
#ifndef GTRACE_TRACE_SEGMENT_H
#define GTRACE_TRACE_SEGMENT_H

#include "trace/reading.h"

/* All zeros is before the first batch. The reading points into the struct, so it must not move. */
struct segment {
    bool begun;
    uint64_t number;
    struct arena arena;
    struct trace_dictionary dictionary;
    struct trace_batch batch;
    struct trace_reading reading;
};

void segment_deinit(struct segment *segment);

/*
 * Decodes a batch into segment->reading, and gives the bytes of memory that this took. After an
 * error in the cursor, the earlier batches' entries are still there.
 */
size_t segment_add(struct segment *segment, struct cursor *payload);

#endif
