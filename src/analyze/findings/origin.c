#include "analyze/findings/origin.h"

#include "analyze/common/frames.h"
#include "analyze/common/pools.h"
#include "analyze/values/suspicion.h"
#include "trace/lookup.h"

enum {
    MAX_LAUNCHES_TRIED = 256
};

struct guilty_buffer {
    const struct work *suspect;
    struct argument argument;
    const struct trace_tensor *tensor; /* may be NULL */
    uint64_t address;
    uint64_t size;
    uint64_t since_ns;
    uint32_t site;
};

/* False inside a pool whose blocks are unknown, where one address serves many arrays. */
static bool locate(struct guilty_buffer *buffer, const struct work *work, uint64_t address)
{
    *buffer = (struct guilty_buffer){.suspect = work, .tensor = work_tensor(work, address)};
    do {
        if (!work_next_argument(work, &buffer->argument))
            return false;
    } while (buffer->argument.value != address);
    const struct trace_tensor *tensor = buffer->tensor;
    if (tensor) {
        buffer->address = tensor->address;
        buffer->size = tensor->size;
        buffer->since_ns = tensor->time_ns;
        buffer->site = tensor->site;
        return true;
    }
    index_start_check(work->index);
    struct address_facts facts = work_address(work, &buffer->argument);
    const struct trace_dictionary *dictionary = work->index->dictionary;
    const struct trace_allocation *allocation = facts.allocation;
    if (facts.class != ADDRESS_LIVE || pool_of(dictionary, allocation->signature, allocation->size))
        return false;
    /* The program may have an allocator of its own, so only the same address counts as a use. */
    buffer->address = address;
    buffer->size = 1;
    buffer->since_ns = allocation->time_ns;
    buffer->site = trace_signature(dictionary, allocation->signature)->site;
    return true;
}

void origin_find(const struct work *work, const struct trace_values *guilty, finding_list *findings,
                 struct arena *arena)
{
    struct guilty_buffer buffer;
    if (!locate(&buffer, work, guilty->address))
        return;
    struct last_user user = range_last_user(work, buffer.address, buffer.size, buffer.since_ns);
    if (!user.work.operation && !*site_at(arena, work->index->dictionary, buffer.site))
        return;
    struct finding finding = {FINDING_ORIGIN, false, *work, buffer.argument,
                              .last_use = user.certainty};
    finding_add_site(&finding, ROLE_ALLOCATED, buffer.site, buffer.since_ns, arena);
    if (user.work.operation)
        finding_add_work(&finding, ROLE_BEFORE, user.work, arena);
    (void)array_append(arena, findings, finding);
}

struct overrun {
    struct work writer;
    const struct trace_tensor *neighbour;
};

static const struct trace_tensor *neighbour_given(const struct guilty_buffer *buffer,
                                                  const struct work *other)
{
    const uint64_t edges[] = {buffer->address - 1, buffer->address + buffer->size};
    for (size_t i = 0; i < COUNT_OF(edges); i++) {
        const struct trace_tensor *neighbour = work_tensor(other, edges[i]);
        struct argument argument;
        if (neighbour && work_was_given(other, neighbour->address, neighbour->size, &argument))
            return neighbour;
    }
    return NULL;
}

/*
 * The big libraries' kernels seldom overrun, and in a pool nearly every step gives one of them a
 * neighbour. So only other kernels count. A buffer that has just been filled holds what was put
 * there.
 */
static struct overrun find_overrun(const struct guilty_buffer *buffer)
{
    struct incident_index *index = buffer->suspect->index;
    size_t tried = 0;
    for (size_t i = index_position(index, buffer->suspect->operation); i-- > 0;) {
        struct work other = work_of(index, &index->incident->recent.items[i], NULL);
        struct argument argument;
        if (other.operation->entered_ns < buffer->since_ns || tried == MAX_LAUNCHES_TRIED ||
            (work_was_given(&other, buffer->address, buffer->size, &argument) &&
             argument_is_surely_pointer(&argument)))
            break;
        if (other.signature->kind != GTRACE_KIND_LAUNCH ||
            launch_is_vendors(index->dictionary, other.signature))
            continue;
        tried++;
        const struct trace_tensor *neighbour = neighbour_given(buffer, &other);
        if (neighbour)
            return (struct overrun){other, neighbour};
    }
    return (struct overrun){0};
}

void overrun_find(const struct work *work, const struct trace_values *guilty,
                  finding_list *findings, struct arena *arena)
{
    struct guilty_buffer buffer;
    if (!values_are_nonsense(guilty) || !locate(&buffer, work, guilty->address) || !buffer.tensor)
        return;
    struct overrun overrun = find_overrun(&buffer);
    if (!overrun.neighbour)
        return;
    struct finding finding = {FINDING_OVERRUN, true, *work, buffer.argument,
                              .neighbour = overrun.neighbour};
    finding_add_work(&finding, ROLE_WRITER, overrun.writer, arena);
    (void)array_append(arena, findings, finding);
}
