#include "analyze/common/layout.h"

#include "analyze/common/words.h"

#include <inttypes.h>
#include <string.h>

void layout_index(const struct trace_layout *layout, uint64_t position,
                  uint64_t index[TRACE_MAX_DIMENSIONS])
{
    memset(index, 0, TRACE_MAX_DIMENSIONS * sizeof(*index));
    for (size_t i = layout->shape.count; i-- > 0;) {
        size_t dimension = layout->order.count ? layout->order.items[i] : i;
        uint64_t size = layout->shape.items[dimension] ? layout->shape.items[dimension] : 1;
        index[dimension] = position % size;
        position /= size;
    }
}

static const char *bracketed(const uint64_t *numbers, size_t count, struct arena *arena)
{
    const char *list = "";
    for (size_t i = 0; i < count; i++)
        list = words_join(arena, list, ", ", words_format(arena, "%" PRIu64, numbers[i]));
    return words_format(arena, "[%s]", list);
}

const char *layout_words(const struct trace_layout *layout, struct arena *arena)
{
    if (!layout->type)
        return NULL;
    uint64_t sizes[TRACE_MAX_DIMENSIONS];
    for (size_t i = 0; i < layout->shape.count; i++)
        sizes[i] = layout->shape.items[i];
    return words_format(arena, "%s %s", layout->type,
                        layout->shape.count ? bracketed(sizes, layout->shape.count, arena)
                                            : "scalar");
}

const char *layout_index_words(const struct trace_layout *layout, uint64_t position,
                               struct arena *arena)
{
    uint64_t index[TRACE_MAX_DIMENSIONS];
    layout_index(layout, position, index);
    return bracketed(index, layout->shape.count, arena);
}
