/* The small skippable frame that follows each block and leads back to those that matter. */
#ifndef GTRACE_TRACE_INDEX_H
#define GTRACE_TRACE_INDEX_H

#include "trace/batch.h"

/* What an index has to know about a block. */
enum trace_role {
    TRACE_ROLE_OTHER,
    TRACE_ROLE_BATCH,
    TRACE_ROLE_SEGMENT_START,
    TRACE_ROLE_FAILURE,
    TRACE_ROLE_NO_FAILURE, /* an incident that is withdrawn, or only a stall */
};

/* Stands for an offset before the start of the file, which has lost bytes. */
#define TRACE_OFFSET_GONE UINT64_MAX

/* Offsets in the file of the latest block of each sort; 0 for none. All zeros is an empty file. */
struct trace_index {
    uint64_t end; /* of the index itself, where the next block goes */
    uint64_t segment;
    uint64_t batch;
    uint64_t incident;
    bool failure; /* that incident was not withdrawn */
};

enum trace_role trace_batch_role(const struct trace_batch *batch);
enum trace_role trace_incident_role(const struct trace_incident *incident);

/* Records that a block begins at `offset`. */
void trace_index_note(struct trace_index *index, enum trace_role role, uint64_t offset);

/* Records a frame of this size at index->end, and gives the bytes that must follow it. */
void trace_index_append(struct trace_index *index, enum trace_role role, uint64_t frame_size,
                        uint8_t out[GTRACE_INDEX_SIZE]);

/* False unless these bytes, which lie at `offset` in their file, are an intact index. */
bool trace_index_decode(const uint8_t bytes[GTRACE_INDEX_SIZE], uint64_t offset,
                        struct trace_index *index);

#endif
