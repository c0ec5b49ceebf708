#include "analyze/incident/index.h"

#include "analyze/common/frames.h"
#include "analyze/common/names.h"
#include "trace/lookup.h"

#include <stdlib.h>
#include <string.h>

enum {
    NULL_PAGE_SIZE = 4096,
    STEPS_PER_CHECK = 1 << 17,
    MAX_TENSORS_SEARCHED = 1 << 15,
    /* The driver reserves addresses for the GPU in unreadable mappings of at least this size. */
    SMALLEST_RESERVATION = 2 << 20,
};

struct site_line {
    bool known;
    const struct trace_frame *frame;
};

static int compare_entries(const void *left, const void *right)
{
    const struct index_entry *a = left, *b = right;
    if (a->key != b->key)
        return a->key < b->key ? -1 : 1;
    return (a->position > b->position) - (a->position < b->position);
}

static void table_add(index_table *table, uint64_t key, size_t position, struct arena *arena)
{
    (void)array_append(arena, table, (struct index_entry){key, position});
}

static void table_sort(index_table *table)
{
    if (table->count)
        qsort(table->items, table->count, sizeof(*table->items), compare_entries);
}

/* How many entries come before this one. */
static size_t table_rank(const index_table *table, uint64_t key, size_t position)
{
    struct index_entry wanted = {key, position};
    return array_partition_point(entry, table, compare_entries(entry, &wanted) < 0);
}

static const struct index_entry *table_find(const index_table *table, uint64_t key)
{
    size_t rank = table_rank(table, key, 0);
    return rank < table->count && table->items[rank].key == key ? &table->items[rank] : NULL;
}

static uint64_t end_of(const struct trace_allocation *allocation)
{
    uint64_t end = allocation->address + allocation->size;
    return end < allocation->address ? UINT64_MAX : end;
}

static uint64_t allocation_end(const struct trace_incident *incident, size_t position)
{
    return end_of(&incident->allocations.items[position]);
}

static uint64_t tensor_end(const struct trace_incident *incident, size_t position)
{
    return incident->tensors.items[position].address + incident->tensors.items[position].size;
}

/* Sorts ranges by their start, and gives the highest end up to each. */
static uint64_t *sort_ranges(index_table *table, const struct trace_incident *incident,
                             uint64_t (*end_at)(const struct trace_incident *, size_t),
                             struct arena *arena)
{
    table_sort(table);
    uint64_t *reach = arena_alloc(arena, table->count, sizeof(*reach)), highest = 0;
    for (size_t i = 0; reach && i < table->count; i++) {
        uint64_t end = end_at(incident, table->items[i].position);
        reach[i] = highest = end > highest ? end : highest;
    }
    return reach;
}

static void index_memory(struct incident_index *index, struct arena *arena)
{
    const struct trace_incident *incident = index->incident;
    for (size_t i = 0; i < incident->allocations.count; i++) {
        const struct trace_allocation *allocation = &incident->allocations.items[i];
        uint32_t memory = trace_signature(index->dictionary, allocation->signature)->memory;
        if (memory != GTRACE_MEMORY_RESERVED && memory != GTRACE_MEMORY_PHYSICAL)
            table_add(&index->allocations, allocation->address, i, arena);
    }
    index->reach = sort_ranges(&index->allocations, incident, allocation_end, arena);
    for (size_t i = 0; i < incident->tensors.count; i++)
        table_add(&index->tensors, incident->tensors.items[i].address, i, arena);
    index->tensor_reach = sort_ranges(&index->tensors, incident, tensor_end, arena);
    for (size_t i = 0; i < incident->mappings.count; i++)
        table_add(&index->mappings, incident->mappings.items[i].start, i, arena);
    table_sort(&index->mappings);
}

static void index_operations(struct incident_index *index, struct arena *arena)
{
    const struct trace_incident *incident = index->incident;
    array_for_each(stream, &incident->streams) {
        for (size_t i = 0; i < stream->pending.count; i++) {
            size_t behind = i > stream->frontier ? i - stream->frontier : 0;
            table_add(&index->pending, stream->pending.items[i].id, behind, arena);
        }
    }
    table_sort(&index->pending);
    for (size_t i = 0; i < incident->recent.count; i++) {
        const struct trace_operation *operation = &incident->recent.items[i];
        const struct trace_signature *call =
            trace_signature(index->dictionary, operation->signature);
        table_add(&index->recent, operation->id, i, arena);
        if (call->kind == GTRACE_KIND_LAUNCH && call->kernel &&
            !(call->flags & GTRACE_FLAG_CAPTURED) && !index_is_pending(index, operation))
            table_add(&index->launches, call->kernel, i, arena);
    }
    table_sort(&index->recent);
    table_sort(&index->launches);
}

struct incident_index *incident_index_build(const struct trace_incident *incident,
                                            struct arena *arena)
{
    struct incident_index *index = arena_alloc(arena, 1, sizeof(*index));
    if (!index)
        return NULL;
    index->incident = incident;
    index->dictionary = &incident->dictionary;
    index->lines = arena_alloc(arena, incident->dictionary.sites.count, sizeof(*index->lines));
    index_memory(index, arena);
    index_operations(index, arena);
    return arena->failed ? NULL : index;
}

void index_start_check(struct incident_index *index)
{
    index->steps_left = STEPS_PER_CHECK;
}

bool index_spend(struct incident_index *index, size_t steps)
{
    if (steps > index->steps_left)
        return false;
    index->steps_left -= steps;
    return true;
}

static struct address_facts among_allocations(struct incident_index *index, uint64_t address,
                                              uint64_t time_ns)
{
    struct address_facts facts = {.class = ADDRESS_WILD};
    size_t rank = table_rank(&index->allocations, address, SIZE_MAX);
    for (; rank && index->reach[rank - 1] > address; rank--) {
        if (!index_spend(index, 1))
            return (struct address_facts){.class = ADDRESS_UNKNOWN};
        const struct trace_allocation *allocation =
            &index->incident->allocations.items[index->allocations.items[rank - 1].position];
        if (address >= end_of(allocation))
            continue;
        if (allocation->time_ns > time_ns) {
            /* The mappings are from the failure, and say nothing of what was here before. */
            if (facts.class == ADDRESS_WILD)
                facts.class = ADDRESS_UNKNOWN;
        } else if (!allocation->freed_by || allocation->freed_ns > time_ns) {
            return (struct address_facts){.class = ADDRESS_LIVE, .allocation = allocation};
        } else if (!facts.allocation || allocation->freed_ns > facts.allocation->freed_ns) {
            facts = (struct address_facts){.class = ADDRESS_FREED, .allocation = allocation};
        }
    }
    return facts;
}

static const struct trace_mapping *mapping_of(const struct incident_index *index, uint64_t address)
{
    size_t rank = table_rank(&index->mappings, address, SIZE_MAX);
    if (!rank)
        return NULL;
    const struct trace_mapping *mapping =
        &index->incident->mappings.items[index->mappings.items[rank - 1].position];
    return address < mapping->end ? mapping : NULL;
}

const struct trace_mapping *index_range(const struct incident_index *index, uint64_t address)
{
    const trace_mappings *ranges = &index->incident->ranges;
    size_t rank = array_partition_point(range, ranges, range->end <= address);
    return rank < ranges->count && ranges->items[rank].start <= address ? &ranges->items[rank]
                                                                        : NULL;
}

bool index_has_allocation_in(const struct incident_index *index, const struct trace_mapping *range)
{
    size_t rank = table_rank(&index->allocations, range->end, 0);
    return rank && index->reach[rank - 1] > range->start;
}

bool index_has_tensor_in(const struct incident_index *index,
                         const struct trace_allocation *allocation)
{
    size_t rank = table_rank(&index->tensors, end_of(allocation), 0);
    return rank && index->tensor_reach[rank - 1] > allocation->address;
}

static bool is_the_drivers(const struct incident_index *index, const struct trace_mapping *mapping)
{
    if (name_starts_with(mapping->path, "/dev/nvidia"))
        return true;
    if (mapping->readable)
        return false;
    bool anonymous = !mapping->path || !*mapping->path;
    return index_has_allocation_in(index, mapping) ||
           (anonymous && mapping->end - mapping->start >= SMALLEST_RESERVATION);
}

struct address_facts index_address(struct incident_index *index, uint64_t address, uint64_t time_ns)
{
    if (address < NULL_PAGE_SIZE)
        return (struct address_facts){.class = ADDRESS_NULL};
    struct address_facts facts = among_allocations(index, address, time_ns);
    if (facts.class != ADDRESS_WILD)
        return facts;
    facts.mapping = mapping_of(index, address);
    if (facts.mapping)
        facts.class = is_the_drivers(index, facts.mapping) ? ADDRESS_UNKNOWN : ADDRESS_HOST;
    else if (!index->mappings.count)
        facts.class = ADDRESS_UNKNOWN;
    return facts;
}

const struct trace_tensor *index_tensor(const struct incident_index *index, uint64_t address,
                                        uint64_t time_ns)
{
    size_t rank = table_rank(&index->tensors, address, SIZE_MAX);
    size_t last = rank > MAX_TENSORS_SEARCHED ? rank - MAX_TENSORS_SEARCHED : 0;
    for (; rank > last && index->tensor_reach[rank - 1] > address; rank--) {
        const struct trace_tensor *tensor =
            &index->incident->tensors.items[index->tensors.items[rank - 1].position];
        if (tensor_holds(tensor, address) && tensor_was_live(tensor, time_ns))
            return tensor;
    }
    return NULL;
}

size_t index_position(const struct incident_index *index, const struct trace_operation *operation)
{
    const struct index_entry *entry = table_find(&index->recent, operation->id);
    return entry ? entry->position : index->incident->recent.count;
}

bool index_is_pending(const struct incident_index *index, const struct trace_operation *operation)
{
    return table_find(&index->pending, operation->id) != NULL;
}

bool index_had_its_turn(const struct incident_index *index, const struct trace_operation *operation)
{
    const struct index_entry *entry = table_find(&index->pending, operation->id);
    return !entry || entry->position == 0;
}

static const struct trace_frame *line_of(struct incident_index *index, uint32_t site)
{
    if (!site || site > index->dictionary->sites.count)
        return NULL;
    struct site_line *line = &index->lines[site - 1];
    if (!line->known)
        *line = (struct site_line){true, site_line_frame(index->dictionary, site)};
    return line->frame;
}

bool index_same_line(struct incident_index *index, uint32_t site, uint32_t other_site)
{
    if (site == other_site)
        return true;
    const struct trace_frame *a = line_of(index, site), *b = line_of(index, other_site);
    return a && b &&
           (a == b || (a->file && b->file && a->line == b->line && strcmp(a->file, b->file) == 0));
}

void index_history(const struct incident_index *index, const struct trace_operation *operation,
                   uint32_t kernel, size_t argument_bytes, struct launch_history *history)
{
    history->count = 0;
    size_t rank = table_rank(&index->launches, kernel, index_position(index, operation));
    for (size_t seen = 0; rank && seen < HISTORY_LENGTH; rank--, seen++) {
        const struct index_entry *entry = &index->launches.items[rank - 1];
        if (entry->key != kernel)
            break;
        const struct trace_operation *launch = &index->incident->recent.items[entry->position];
        if (launch->arguments.count == argument_bytes &&
            launch->entered_ns <= operation->entered_ns)
            history->launches[history->count++] = launch;
    }
}

uint64_t argument_at(const trace_bytes *arguments, size_t offset)
{
    uint64_t argument = 0;
    if (offset + sizeof(argument) <= arguments->count)
        memcpy(&argument, arguments->items + offset, sizeof(argument));
    return argument;
}

uint32_t address_alignment(uint64_t address)
{
    return 1U << __builtin_ctzll(address | 16);
}

bool memory_is_on_device(uint32_t memory)
{
    return memory == GTRACE_MEMORY_DEVICE || memory == GTRACE_MEMORY_POOL ||
           memory == GTRACE_MEMORY_MAPPED || memory == GTRACE_MEMORY_MANAGED;
}

const struct trace_device *incident_device(const struct trace_incident *incident, uint32_t ordinal)
{
    array_for_each(device, &incident->devices) {
        if (device->ordinal == ordinal)
            return device;
    }
    return NULL;
}
