#include "analyze/findings/fault_place.h"

#include "analyze/common/pools.h"
#include "analyze/incident/fault.h"
#include "analyze/values/element.h"
#include "trace/lookup.h"

#include <sys/param.h>

#define INT_RANGE (1ULL << 31)
/* Allocations are packed, so a small overrun faults only this far beyond its buffer. */
#define NEARBY (4ULL << 20)
/* Of the distance from the nearest argument to the distance between the arguments. */
#define REMOTE_RATIO 16

struct given_buffer {
    uint64_t start;
    uint64_t size;
    uint32_t site;
    uint32_t element_size; /* 0 when unknown */
};

static struct given_buffer buffer_at(const struct work *work, uint64_t address,
                                     const struct trace_allocation *allocation)
{
    const struct trace_dictionary *dictionary = work->index->dictionary;
    const struct trace_tensor *tensor = work_tensor(work, address);
    const struct trace_layout *layout = work_layout(work, address);
    if (tensor)
        return (struct given_buffer){tensor->address, layout->bytes ? layout->bytes : tensor->size,
                                     tensor->site,
                                     layout->element ? element_type(layout->element)->size : 0};
    const struct trace_signature *call = trace_signature(dictionary, allocation->signature);
    if (pool_of(dictionary, allocation->signature, allocation->size) ||
        call->memory == GTRACE_MEMORY_MAPPED)
        return (struct given_buffer){.start = address};
    return (struct given_buffer){allocation->address, allocation->size, call->site, 0};
}

/* Sets the kind if an offset that went wrong in 32 bits leads from the argument to the fault. */
static bool find_overflow(struct fault_place *place, const struct trace_fault *fault,
                          const struct given_buffer *buffer)
{
    uint64_t pointer = place->argument.value, room = buffer->start + buffer->size - pointer;
    for (uint64_t size = 1; size <= sizeof(uint64_t); size *= 2) {
        uint64_t half = INT_RANGE * size, reach = MIN(MAX(room, TRACE_FAULT_PAGE), NEARBY);
        /* Some kernels count in bytes. */
        if (buffer->element_size && size != buffer->element_size && size > 1)
            continue;
        if (room > half && fault_lies_in(fault, pointer - half, MIN(room - half, half)))
            place->kind = PLACE_OVERFLOWED;
        else if (fault_lies_in(fault, pointer + 2 * half - reach, reach))
            place->kind = PLACE_WRAPPED;
        else if (fault_lies_in(fault, pointer - half, reach))
            place->kind = PLACE_LEAST_INT;
        else
            continue;
        place->element_size = (uint32_t)size;
        return true;
    }
    return false;
}

static struct fault_place place_by(const struct work *work, const struct argument *argument,
                                   const struct trace_allocation *allocation)
{
    const struct trace_fault *fault = &work->index->incident->fault;
    struct given_buffer buffer = buffer_at(work, argument->value, allocation);
    struct fault_place place = {.argument = *argument, .site = buffer.site, .size = buffer.size};
    if (fault_lies_in(fault, buffer.start, buffer.size)) {
        place.kind = PLACE_INSIDE;
        place.distance = fault->address > buffer.start ? fault->address - buffer.start : 0;
    } else if (!find_overflow(&place, fault, &buffer)) {
        bool is_past = fault->address >= buffer.start;
        place.kind = is_past ? PLACE_PAST_END : PLACE_BEFORE_START;
        place.distance =
            is_past ? fault->address - (buffer.start + buffer.size) : buffer.start - fault->address;
    }
    return place;
}

static bool is_outside(const struct fault_place *place)
{
    return place->kind == PLACE_PAST_END || place->kind == PLACE_BEFORE_START;
}

/* Lower is better. Overruns are far more common than underruns. */
static uint64_t remoteness(const struct fault_place *place)
{
    if (!place->kind)
        return UINT64_MAX;
    if (!is_outside(place))
        return 0;
    return 1 + MIN(place->distance, UINT64_MAX / 8) * (place->kind == PLACE_PAST_END ? 1 : 4);
}

static struct fault_place place_in_freed(const struct incident_index *index, enum place_kind kind,
                                         const struct trace_allocation *freed)
{
    return (struct fault_place){
        .kind = kind,
        .freed = freed,
        .freed_site = trace_signature(index->dictionary, freed->freed_by)->site,
    };
}

static struct fault_place place_among_arguments(const struct work *work, struct address_facts there)
{
    const struct trace_fault *fault = &work->index->incident->fault;
    struct fault_place best = {0};
    uint64_t lowest = UINT64_MAX, highest = 0;
    for (struct argument argument = {0}; work_next_argument(work, &argument);) {
        index_start_check(work->index);
        struct address_facts facts = work_address(work, &argument);
        if (there.class == ADDRESS_FREED && facts.allocation == there.allocation)
            return place_in_freed(work->index, PLACE_GIVEN_FREED, there.allocation);
        if (facts.class != ADDRESS_LIVE && facts.class != ADDRESS_NULL &&
            argument_is_surely_pointer(&argument) && fault_lies_in(fault, argument.value, 1))
            return (struct fault_place){.kind = PLACE_AT_POINTER, .argument = argument};
        struct fault_place place = facts.class == ADDRESS_LIVE
                                       ? place_by(work, &argument, facts.allocation)
                                       : (struct fault_place){0};
        if (remoteness(&place) < remoteness(&best))
            best = place;
        if (place.kind) {
            lowest = MIN(lowest, argument.value);
            highest = MAX(highest, argument.value);
        }
    }
    best.is_remote = is_outside(&best) && highest > lowest && best.distance > NEARBY &&
                     best.distance / REMOTE_RATIO > highest - lowest;
    return best;
}

struct fault_place fault_place_find(struct incident_index *index, const struct work *work)
{
    const struct trace_fault *fault = &index->incident->fault;
    if (!fault_is_global(fault))
        return (struct fault_place){0};
    index_start_check(index);
    struct address_facts there = index_address(index, fault->address, UINT64_MAX);
    struct fault_place place = work ? place_among_arguments(work, there) : (struct fault_place){0};
    if (place.kind && (!is_outside(&place) || place.distance <= MAX(place.size, NEARBY)))
        return place;
    if (there.class == ADDRESS_FREED)
        return place_in_freed(index, PLACE_FREED, there.allocation);
    if (fault->address < 2 * INT_RANGE)
        return (struct fault_place){.kind = PLACE_NEAR_NULL};
    return place;
}

/* How far the buffer runs on from the argument. 0 in a pool, whose arrays are unknown. */
static uint64_t room_after(const struct work *work, const struct argument *argument)
{
    const struct trace_tensor *tensor = work_tensor(work, argument->value);
    if (tensor)
        return tensor->address + tensor->size - argument->value;
    struct address_facts facts = work_address(work, argument);
    const struct trace_allocation *allocation = facts.allocation;
    if (facts.class != ADDRESS_LIVE ||
        pool_of(work->index->dictionary, allocation->signature, allocation->size))
        return 0;
    return allocation->address + allocation->size - argument->value;
}

bool work_has_big_buffer(const struct work *work)
{
    index_start_check(work->index);
    for (struct argument argument = {0}; work_next_argument(work, &argument);) {
        if (room_after(work, &argument) > INT_RANGE)
            return true;
    }
    return false;
}
