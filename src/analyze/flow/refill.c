/*
 * A copy from pinned memory reads it when its turn comes, and not at its call. So the proof is that
 * the destination differs from what the source held at the call, and equals what it held later.
 */
#include "analyze/flow/refill.h"

#include "analyze/incident/uses.h"
#include "trace/lookup.h"

#include <string.h>
#include <sys/param.h>

enum {
    BYTES_COMPARED = 4096
};

static bool is_pinned(const struct work *copy)
{
    index_start_check(copy->index);
    struct address_facts facts =
        index_address(copy->index, copy->values[2], copy->operation->entered_ns);
    if (facts.class != ADDRESS_LIVE)
        return false;
    uint32_t memory = trace_signature(copy->index->dictionary, facts.allocation->signature)->memory;
    return memory_is_pinned(memory);
}

/* A source that queued work fills is rightly different at the copy's call. */
static bool may_be_filled_in_order(const struct work *copy)
{
    array_for_each(operation, &copy->index->incident->recent) {
        struct work other = work_of(copy->index, operation, NULL);
        uint32_t kind = other.signature->kind;
        struct argument argument;
        if (kind == GTRACE_KIND_HOST_FUNCTION || kind == GTRACE_KIND_WAIT_VALUE)
            return true;
        if (kind == GTRACE_KIND_COPY
                ? other.values[0] < copy->values[2] + copy->values[1] &&
                      other.values[0] + other.values[1] > copy->values[2]
                : work_was_given(&other, copy->values[2], copy->values[1], &argument))
            return true;
    }
    return false;
}

static bool source_held_later(const struct work *copy, const uint8_t *bytes, size_t size,
                              const struct memory_source *memory)
{
    const struct trace_incident *incident = copy->index->incident;
    array_for_each(upload, &incident->uploads) {
        size_t position =
            index_position(copy->index, &(struct trace_operation){.id = upload->operation});
        const struct trace_operation *other =
            position < incident->recent.count ? &incident->recent.items[position] : NULL;
        if (other && other->entered_ns > copy->operation->entered_ns &&
            other->memory.source == copy->values[2] && upload->bytes.count >= size &&
            memcmp(upload->bytes.items, bytes, size) == 0)
            return true;
    }
    uint8_t now[BYTES_COMPARED];
    return source_extent(memory, copy->values[2], size) == size &&
           source_read(memory, copy->values[2], now, size) && memcmp(now, bytes, size) == 0;
}

static bool was_refilled(const struct flow_work *copy, const struct memory_source *memory)
{
    const struct work *work = &copy->work;
    uint8_t copied[BYTES_COMPARED];
    size_t size = MIN(copy->upload->count, sizeof(copied));
    return !(work->signature->flags & GTRACE_FLAG_BLOCKING) && is_pinned(work) &&
           source_extent(memory, work->values[0], size) == size &&
           source_read(memory, work->values[0], copied, size) &&
           memcmp(copied, copy->upload->items, size) != 0 &&
           source_held_later(work, copied, size, memory) && !may_be_filled_in_order(work);
}

static bool is_last_copy_into(const struct dataflow *flow, uint32_t number)
{
    uint32_t buffer = flow->work.items[number].buffers.items[0];
    for (uint32_t later = number + 1; later < dataflow_failed(flow); later++) {
        const struct flow_work *work = &flow->work.items[later];
        if (!flow_is_kernel(work) && work->buffers.items[0] == buffer)
            return false;
    }
    return true;
}

uint32_t refill_find(const struct dataflow *flow, const struct memory_source *memory)
{
    for (uint32_t i = dataflow_failed(flow); i-- > flow->floor;) {
        const struct flow_work *work = &flow->work.items[i];
        if (work->matters && work->upload && flow->buffers.items[work->buffers.items[0]].survived &&
            is_last_copy_into(flow, i) && was_refilled(work, memory))
            return i;
    }
    return FLOW_NONE;
}
