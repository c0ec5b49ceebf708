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

/* The driver always reserves the 4 GiB below this, where a pair of small integers can fall. */
#define FIRST_USED_ADDRESS 0x301000000ULL
#define LAST_LOW_ADDRESS (1ULL << 40)

bool is_like_address(uint64_t value)
{
    return value >= FIRST_USED_ADDRESS && value >> 56 == 0 && (uint32_t)value >= 1U << 20;
}

bool bytes_hold_pointers(const struct incident_index *index, const trace_bytes *bytes)
{
    for (size_t at = 0; at < bytes->count; at += sizeof(uint64_t)) {
        uint64_t word = argument_at(bytes, at);
        if (is_like_address(word) && index_range(index, word))
            return true;
    }
    return false;
}

static const struct trace_mapping *variable_at(const struct trace_incident *incident,
                                               uint64_t address)
{
    array_for_each(variable, &incident->variables) {
        if (address >= variable->start && address < variable->end)
            return variable;
    }
    return NULL;
}

/*
 * A struct's padding holds leftovers from the stack, and among them the driver's own addresses. So
 * there an address counts only if it is a module's variable, or lies low, where graphs allocate.
 */
bool may_be_untraced_pointer(const struct work *work, const struct argument *argument,
                             uint64_t value)
{
    const struct trace_incident *incident = work->index->incident;
    bool is_mapped =
        incident->ranges.count ? index_range(work->index, value) != NULL : is_like_address(value);
    return is_mapped && value >= FIRST_USED_ADDRESS &&
           (argument->size == sizeof(value) || argument->value != value ||
            value < LAST_LOW_ADDRESS || variable_at(incident, value));
}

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

/* A graph's own memory is mapped in pieces, and one of its buffers can run through several. */
static struct extent untraced_extent(const struct incident_index *index, uint64_t address,
                                     struct address_facts facts)
{
    const struct trace_mapping *variable = variable_at(index->incident, address);
    if (variable)
        return (struct extent){facts, variable->start, variable->end, NULL};
    const struct trace_mapping *range = index_range(index, address), *next = range;
    if (!range)
        return (struct extent){.facts = facts};
    for (int i = 0; next && address < LAST_LOW_ADDRESS && i < MAX_CHUNKS; i++) {
        range = next;
        next = index_range(index, range->end);
        next = next && !index_has_allocation_in(index, next) ? next : NULL;
    }
    return (struct extent){facts, address, range->end, NULL};
}

/* A pool's memory is freed in its stream's order, so the host is ahead of what the work saw. */
static struct address_facts facts_for(const struct work *work, uint64_t address)
{
    struct incident_index *index = work->index;
    index_start_check(index);
    struct address_facts then = index_address(index, address, work->operation->entered_ns);
    bool in_pool = then.class == ADDRESS_LIVE &&
                   trace_signature(index->dictionary, then.allocation->signature)->memory ==
                       GTRACE_MEMORY_POOL;
    return in_pool ? then : at_fault(index, address);
}

struct extent extent_of(const struct work *work, uint64_t address)
{
    struct incident_index *index = work->index;
    struct extent extent = {.facts = facts_for(work, address)};
    const struct trace_allocation *allocation = extent.facts.allocation;
    if (!allocation)
        return untraced_extent(index, address, extent.facts);
    bool is_chunk = is_mapped_chunk(index, extent.facts);
    const struct trace_tensor *tensor = index_tensor(index, address, work->operation->entered_ns);
    /* A graph's temporaries were freed in its capture, and a later tensor may lie over one. */
    extent.tensor = work_graphs_tensor(work, address);
    if (!extent.tensor && tensor && (!work->node || tensor->address == address))
        extent.tensor = tensor;
    if (extent.tensor && (!work->node || is_chunk)) {
        extent.start = extent.tensor->address;
        extent.end = extent.tensor->address + extent.tensor->size;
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
    for (struct argument argument = {0}; work_next_argument(other, &argument);) {
        note_pointer(search, argument.value);
        if (argument.value < search->start || argument.value >= search->end || argument.only_read ||
            other->operation->id == own->id)
            continue;
        search->given_before |= earlier;
        if (earlier && argument.role && argument.value == search->address)
            search->filled = work_bytes_filled(other);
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
        for (struct argument argument = {0}; work_next_argument(&other, &argument);)
            note_pointer(search, argument.value);
    }
}

struct buffer_bounds buffer_bounds_of(const struct work *work, uint64_t address,
                                      const struct extent *extent, const bool *ordered)
{
    const struct trace_tensor *tensor = extent->tensor;
    const struct trace_allocation *allocation = extent->facts.allocation;
    const struct trace_incident *incident = work->index->incident;
    bool in_pool =
        allocation ? !tensor && allocation->size >= SMALLEST_POOL : !variable_at(incident, address);
    uint64_t exact_bytes = tensor ? work_layout(work, address)->bytes : 0;
    uint64_t end =
        tensor ? tensor->address + (exact_bytes ? exact_bytes : tensor->size) : extent->end;
    if (address >= end)
        return (struct buffer_bounds){0};
    struct bounds_search search = {
        .work = work,
        .address = address,
        .start = tensor ? tensor->address : extent->start,
        .end = in_pool ? address + 1 : end,
        .since_ns = tensor       ? tensor->time_ns
                    : allocation ? allocation->time_ns
                                 : 0,
        .next_pointer = end,
    };
    search_calls(&search, ordered);

    struct buffer_bounds bounds = {
        .size = (in_pool ? search.next_pointer : end) - address,
        .unwritten = tensor && !work->node && !search.given_before && incident->recent.count &&
                     incident->recent.items[0].entered_ns < search.since_ns,
        .changed = search.changed,
    };
    if (exact_bytes)
        return bounds;
    if (tensor)
        bounds.slack = tensor->size > LARGE_SLACK ? LARGE_SLACK : SMALL_SLACK - 1;
    else if (in_pool && search.next_pointer < end)
        bounds.slack = SMALL_SLACK - 1;
    else if (in_pool && (!allocation || address != allocation->address))
        bounds.slack = bounds.size;
    bounds.is_guess = in_pool && bounds.slack;
    if (search.filled && search.filled <= bounds.size &&
        bounds.size - search.filled <= bounds.slack) {
        bounds.size = search.filled;
        bounds.slack = 0;
    }
    return bounds;
}
