#include "trace/index.h"

#include "trace/block.h"
#include "trace/cursor.h"

enum {
    SIZE_AT = 4,
    SEGMENT_AT = 8,
    BATCH_AT = 16,
    INCIDENT_AT = 24,
    FLAGS_AT = 32,
    CHECKSUM_AT = 36,
};

enum trace_role trace_batch_role(const struct trace_batch *batch)
{
    return batch->starts_segment ? TRACE_ROLE_SEGMENT_START : TRACE_ROLE_BATCH;
}

enum trace_role trace_incident_role(const struct trace_incident *incident)
{
    bool fails = !incident->withdrawn_ns && incident->kind < GTRACE_INCIDENT_STALL;
    return fails ? TRACE_ROLE_FAILURE : TRACE_ROLE_NO_FAILURE;
}

void trace_index_note(struct trace_index *index, enum trace_role role, uint64_t offset)
{
    if (role == TRACE_ROLE_SEGMENT_START)
        index->segment = offset;
    if (role == TRACE_ROLE_SEGMENT_START || role == TRACE_ROLE_BATCH)
        index->batch = offset;
    if (role == TRACE_ROLE_FAILURE || role == TRACE_ROLE_NO_FAILURE) {
        index->incident = offset;
        index->failure = role == TRACE_ROLE_FAILURE;
    }
}

static uint64_t distance_to(uint64_t target, uint64_t from)
{
    return target ? from - target : 0;
}

static uint64_t target_of(uint64_t distance, uint64_t from)
{
    if (!distance)
        return 0;
    return distance < from ? from - distance : TRACE_OFFSET_GONE;
}

void trace_index_append(struct trace_index *index, enum trace_role role, uint64_t frame_size,
                        uint8_t out[GTRACE_INDEX_SIZE])
{
    trace_index_note(index, role, index->end);
    uint64_t offset = index->end + frame_size;
    index->end = offset + GTRACE_INDEX_SIZE;

    put_fixed(out, GTRACE_INDEX_MAGIC, 4);
    put_fixed(out + SIZE_AT, GTRACE_INDEX_SIZE - SEGMENT_AT, 4);
    put_fixed(out + SEGMENT_AT, distance_to(index->segment, offset), 8);
    put_fixed(out + BATCH_AT, distance_to(index->batch, offset), 8);
    put_fixed(out + INCIDENT_AT, distance_to(index->incident, offset), 8);
    put_fixed(out + FLAGS_AT, index->failure ? GTRACE_INDEX_FAILURE : 0, 4);
    put_fixed(out + CHECKSUM_AT, checksum_add(0, out, CHECKSUM_AT), 4);
}

bool trace_index_decode(const uint8_t bytes[GTRACE_INDEX_SIZE], uint64_t offset,
                        struct trace_index *index)
{
    struct cursor cursor = cursor_over(bytes, GTRACE_INDEX_SIZE);
    if (cursor_fixed(&cursor, 4) != GTRACE_INDEX_MAGIC ||
        cursor_fixed(&cursor, 4) != GTRACE_INDEX_SIZE - SEGMENT_AT)
        return false;
    struct trace_index found = {.end = offset + GTRACE_INDEX_SIZE};
    found.segment = target_of(cursor_fixed(&cursor, 8), offset);
    found.batch = target_of(cursor_fixed(&cursor, 8), offset);
    found.incident = target_of(cursor_fixed(&cursor, 8), offset);
    found.failure = cursor_fixed(&cursor, 4) & GTRACE_INDEX_FAILURE;
    if (cursor_fixed(&cursor, 4) != checksum_add(0, bytes, CHECKSUM_AT))
        return false;
    *index = found;
    return true;
}
