#include "support/spans.h"

#include <string.h>
#include <sys/param.h>

void spans_add(span_set *set, uint64_t start, uint64_t end, struct arena *arena)
{
    if (start >= end)
        return;
    size_t first = array_partition_point(span, set, span->end < start);
    size_t after = array_partition_point(span, set, span->start <= end), count = set->count;
    if (first < after) {
        start = MIN(start, set->items[first].start);
        end = MAX(end, set->items[after - 1].end);
    } else if (!array_push(arena, set)) {
        return;
    }
    memmove(&set->items[first + 1], &set->items[after], (count - after) * sizeof(*set->items));
    set->items[first] = (struct span){start, end};
    set->count = first + 1 + (count - after);
}

struct span spans_next(const span_set *set, uint64_t start, uint64_t end)
{
    size_t index = array_partition_point(span, set, span->end <= start);
    if (start >= end || index == set->count || set->items[index].start >= end)
        return (struct span){end, end};
    return (struct span){MAX(start, set->items[index].start), MIN(end, set->items[index].end)};
}

struct span spans_next_gap(const span_set *set, uint64_t start, uint64_t end)
{
    struct span part = spans_next(set, start, end);
    if (part.start > start)
        return (struct span){start, part.start};
    return (struct span){part.end, spans_next(set, part.end, end).start};
}

uint64_t spans_overlap(const span_set *set, uint64_t start, uint64_t end)
{
    uint64_t bytes = 0;
    spans_for_each(part, spans_next, set, start, end)
        bytes += part.end - part.start;
    return bytes;
}

span_set spans_rounded(const span_set *set, uint64_t unit, struct arena *arena)
{
    span_set whole = {0};
    array_for_each(span, set)
        spans_add(&whole, span->start / unit * unit, (span->end + unit - 1) / unit * unit, arena);
    return whole;
}
