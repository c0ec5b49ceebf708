#include "analyze/common/layout.h"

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
