#include "capsule/npy.h"

#include "analyze/common/layout.h"
#include "analyze/values/element.h"
#include "support/buffer.h"
#include "support/file.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

enum {
    LEAD_SIZE = 10, /* the magic, the version, and the size of the rest of the header */
    HEADER_ALIGNMENT = 64,
};

static bool is_whole_tensor(const struct trace_values *values, uint64_t count)
{
    uint64_t product = 1;
    array_for_each(size, &values->layout.shape) {
        if (__builtin_mul_overflow(product, *size, &product))
            return false;
    }
    return values->layout.type && !values->first && product == count;
}

static void append_header(struct buffer *out, char kind, size_t size, const trace_ids *shape,
                          uint64_t count)
{
    buffer_append(out, "\x93NUMPY\1\0\0\0", LEAD_SIZE);
    buffer_printf(out, "{'descr': '<%c%zu', 'fortran_order': False, 'shape': (", kind, size);
    for (size_t i = 0; shape && i < shape->count; i++)
        buffer_printf(out, "%" PRIu32 ", ", shape->items[i]);
    if (!shape)
        buffer_printf(out, "%" PRIu64 ",", count);
    buffer_printf(out, ")}");
    buffer_printf(out, "%*s\n", (int)(HEADER_ALIGNMENT - 1 - out->size % HEADER_ALIGNMENT), "");
    if (!out->failed) {
        out->data[LEAD_SIZE - 2] = (uint8_t)(out->size - LEAD_SIZE);
        out->data[LEAD_SIZE - 1] = (uint8_t)((out->size - LEAD_SIZE) >> 8);
    }
}

/* Where NumPy has the element that lies at this position in memory. */
static uint64_t position_in_order(const struct trace_layout *layout, uint64_t position)
{
    uint64_t index[TRACE_MAX_DIMENSIONS], ordered = 0;
    layout_index(layout, position, index);
    for (size_t i = 0; i < layout->shape.count; i++)
        ordered = ordered * layout->shape.items[i] + index[i];
    return ordered;
}

bool npy_write(int file, const struct trace_values *values, const uint8_t *bytes, uint64_t size)
{
    const struct element_type *type = element_type(values->element);
    size_t width = values->element == GTRACE_ELEMENT_BFLOAT16 ? sizeof(float) : type->size;
    uint64_t count = size / type->size;
    bool is_whole = is_whole_tensor(values, count);
    CLEANUP(buffer_deinit) struct buffer header = {0};
    CLEANUP(arena_deinit) struct arena arena = {0};
    append_header(&header,
                  (char)(type->is_float    ? 'f'
                         : type->is_signed ? 'i'
                                           : 'u'),
                  width, is_whole ? &values->layout.shape : NULL, count);
    uint8_t *elements = arena_alloc(&arena, count, width);
    errno = ENOMEM;
    if (header.failed || !elements)
        return false;
    for (uint64_t i = 0; i < count; i++) {
        uint64_t to =
            is_whole && values->layout.order.count ? position_in_order(&values->layout, i) : i;
        memcpy(elements + (to + 1) * width - type->size, bytes + i * type->size, type->size);
    }
    return write_all(file, header.data, header.size) && write_all(file, elements, count * width);
}
