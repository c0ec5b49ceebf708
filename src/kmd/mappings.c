#include "kmd/mappings.h"

#include <string.h>

static size_t first_ending_after(const mapping_table *table, uint64_t address)
{
    return array_partition_point(mapping, table, mapping->end <= address);
}

const struct mapping *mappings_find(const mapping_table *table, uint64_t address)
{
    size_t index = first_ending_after(table, address);
    return index < table->count && table->items[index].start <= address ? &table->items[index]
                                                                        : NULL;
}

static bool insert(mapping_table *table, size_t index, struct mapping mapping)
{
    if (table->count == table->capacity) {
        size_t capacity = 2 * table->capacity + 64;
        struct mapping *items = realloc(table->items, capacity * sizeof(*items));
        if (!items)
            return false;
        table->items = items;
        table->capacity = capacity;
    }
    memmove(&table->items[index + 1], &table->items[index],
            (table->count++ - index) * sizeof(mapping));
    table->items[index] = mapping;
    return true;
}

/* Gives the first mapping from the address on. With no memory for a split, the rest is forgotten.
 */
static size_t split_at(mapping_table *table, uint64_t address)
{
    size_t index = first_ending_after(table, address);
    if (index == table->count || table->items[index].start >= address)
        return index;
    struct mapping rest = table->items[index];
    rest.offset += address - rest.start;
    rest.start = table->items[index].end = address;
    insert(table, index + 1, rest);
    return index + 1;
}

void mappings_remove(mapping_table *table, uint64_t start, uint64_t end, uint64_t gpus)
{
    size_t kept = split_at(table, start), last = split_at(table, end);
    for (size_t i = kept; i < last; i++) {
        table->items[i].gpus &= ~gpus;
        if (table->items[i].gpus)
            table->items[kept++] = table->items[i];
    }
    if (kept >= last)
        return;
    memmove(&table->items[kept], &table->items[last],
            (table->count - last) * sizeof(*table->items));
    table->count -= last - kept;
}

void mappings_add(mapping_table *table, struct mapping mapping)
{
    const struct mapping *old = mappings_find(table, mapping.start);
    if (old && old->end >= mapping.end && old->object == mapping.object &&
        old->serial == mapping.serial && old->start - old->offset == mapping.start - mapping.offset)
        mapping.gpus |= old->gpus;
    mappings_remove(table, mapping.start, mapping.end, UINT64_MAX);
    insert(table, first_ending_after(table, mapping.start), mapping);
}
