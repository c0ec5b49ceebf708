#include "analyze/values/extent.h"

#include "trace/lookup.h"

enum {
    /* PyTorch rounds a block up to the first, and splits no less than the second off a large one.
     */
    SMALL_SLACK = 512,
    LARGE_SLACK = 1 << 20,
    SMALLEST_POOL = 1 << 20,
    MAX_CHUNKS = 4096,
};

static struct address_facts at_fault(struct incident_index *index, uint64_t address)
{
    index_start_check(index);
    return index_address(index, address, UINT64_MAX);
}

static bool is_mapped_chunk(const struct incident_index *index, struct address_facts facts)
{
    return facts.class == ADDRESS_LIVE &&
           trace_signature(index->dictionary, facts.allocation->signature)->memory ==
               GTRACE_MEMORY_MAPPED;
}

/* A buffer in virtual memory can run on through the chunks that follow. */
static uint64_t end_of_chunks(struct incident_index *index, uint64_t end)
{
    for (int i = 0; i < MAX_CHUNKS; i++) {
        struct address_facts next = at_fault(index, end);
        if (!is_mapped_chunk(index, next))
            break;
        end = next.allocation->address + next.allocation->size;
    }
    return end;
}

struct extent extent_of(const struct work *work, uint64_t address)
{
    struct incident_index *index = work->index;
    struct extent extent = {.facts = at_fault(index, address)};
    const struct trace_allocation *allocation = extent.facts.allocation;
    if (!allocation)
        return extent;
    bool is_chunk = is_mapped_chunk(index, extent.facts);
    const struct trace_tensor *tensor = index_tensor(index, address, work->operation->entered_ns);
    /* A graph's temporaries were freed in its capture, and a later tensor may lie over one. */
    if (tensor && (!work->node || tensor->address == address))
        extent.tensor = tensor;
    if (extent.tensor && (!work->node || is_chunk)) {
        extent.start = tensor->address;
        extent.end = tensor->address + tensor->size;
        return extent;
    }
    extent.start = allocation->size < SMALLEST_POOL ? allocation->address : address;
    extent.end = allocation->address + allocation->size;
    if (is_chunk)
        extent.end = end_of_chunks(index, extent.end);
    return extent;
}

struct bounds_search {
    const struct work *work;
    uint64_t address;
    uint64_t start; /* of the buffer, as far as it is known */
    uint64_t end;
    uint64_t since_ns;
    uint64_t next_pointer; /* the lowest above the address that any call was given */
    uint64_t filled;       /* by the latest earlier copy or memset that began at the address */
    bool given_before;
    bool changed;
};

static void note_pointer(struct bounds_search *search, uint64_t pointer)
{
    if (pointer > search->address && pointer < search->next_pointer)
        search->next_pointer = pointer;
}

static void note_call(struct bounds_search *search, const struct work *other, bool unordered)
{
    const struct trace_operation *own = search->work->operation;
    bool earlier = other->operation->entered_ns < own->entered_ns;
    if (other->operation->entered_ns < search->since_ns)
        return;
    for (struct word word = {0}; work_next_word(other, &word);) {
        note_pointer(search, word.value);
        if (word.value < search->start || word.value >= search->end || word.only_read ||
            other->operation->id == own->id)
            continue;
        search->given_before |= earlier;
        if (earlier && word.role && word.value == search->address)
            search->filled = other->values[1];
        if ((!earlier || unordered) && index_had_its_turn(other->index, other->operation))
            search->changed = true;
    }
}

static void search_calls(struct bounds_search *search, const bool *ordered)
{
    struct incident_index *index = search->work->index;
    const struct trace_incident *incident = index->incident;
    for (size_t i = 0; i < incident->recent.count; i++) {
        struct work other = work_of(index, &incident->recent.items[i], NULL);
        if (!(other.signature->flags & GTRACE_FLAG_CAPTURED))
            note_call(search, &other, ordered && !ordered[i]);
    }
    uint32_t graph = search->work->operation->graph;
    if (!graph)
        return;
    array_for_each(node, &incident->graphs.items[graph - 1].nodes) {
        struct work other = work_of(index, search->work->operation, node);
        for (struct word word = {0}; work_next_word(&other, &word);)
            note_pointer(search, word.value);
    }
}

struct buffer_bounds buffer_bounds_of(const struct work *work, uint64_t address,
                                      const struct extent *extent, const bool *ordered)
{
    const struct trace_tensor *tensor = extent->tensor;
    const struct trace_allocation *allocation = extent->facts.allocation;
    bool in_pool = !tensor && allocation->size >= SMALLEST_POOL;
    uint64_t end = tensor ? tensor->address + tensor->size : extent->end;
    struct bounds_search search = {
        .work = work,
        .address = address,
        .start = tensor ? tensor->address : extent->start,
        .end = in_pool ? address + 1 : end,
        .since_ns = tensor ? tensor->time_ns : allocation->time_ns,
        .next_pointer = end,
    };
    search_calls(&search, ordered);

    const struct trace_incident *incident = work->index->incident;
    struct buffer_bounds bounds = {
        .size = (in_pool ? search.next_pointer : end) - address,
        .unwritten = tensor && !work->node && !search.given_before && incident->recent.count &&
                     incident->recent.items[0].entered_ns < search.since_ns,
        .changed = search.changed,
    };
    if (tensor)
        bounds.slack = tensor->size > LARGE_SLACK ? LARGE_SLACK : SMALL_SLACK - 1;
    else if (in_pool && search.next_pointer < end)
        bounds.slack = SMALL_SLACK - 1;
    else if (in_pool && address != allocation->address)
        bounds.slack = bounds.size;
    bounds.is_guess = in_pool && bounds.slack;
    if (search.filled && search.filled <= bounds.size &&
        bounds.size - search.filled <= bounds.slack) {
        bounds.size = search.filled;
        bounds.slack = 0;
    }
    return bounds;
}
