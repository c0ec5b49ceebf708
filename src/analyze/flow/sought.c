#include "analyze/flow/sought.h"

#include "analyze/values/element.h"

#include <math.h>
#include <string.h>

enum {
    OUTLIERS_KEPT = 4,
    STAND_INS = 3,
    SIGN = 0x8000,
};

/* In the top 16 bits of each type. Stand-ins are near 0.5, 512 and -2. */
static const struct {
    uint16_t exponent;
    uint16_t stand_ins[STAND_INS];
} floats[] = {
    [GTRACE_ELEMENT_UNKNOWN] = {0x7c00, {0x3800, 0x3800, 0x3800}},
    [GTRACE_ELEMENT_FLOAT16] = {0x7c00, {0x3800, 0x6000, 0xc000}},
    [GTRACE_ELEMENT_BFLOAT16] = {0x7f80, {0x3f00, 0x4400, 0xc000}},
    [GTRACE_ELEMENT_FLOAT32] = {0x7f80, {0x3f00, 0x4400, 0xc000}},
    [GTRACE_ELEMENT_FLOAT64] = {0x7ff0, {0x3fe0, 0x4080, 0xc000}},
};

bool sought_fits(const struct sought *sought, uint32_t element)
{
    const struct element_type *type = element_type(element);
    if (!sought->is_integer)
        return type->is_float;
    return !type->is_float &&
           (type->size == sizeof(int64_t) ||
            (type->size == sizeof(int32_t) &&
             sought->integer == (type->is_signed ? (int64_t)(int32_t)sought->integer
                                                 : (int64_t)(uint32_t)sought->integer)));
}

/* The top 16 bits of any NaN or infinity that a GPU makes are those of a positive float16 one. */
struct pattern sought_pattern(const struct sought *sought, uint32_t element)
{
    if (!element && !sought->is_integer)
        return (struct pattern){2, floats[element].exponent | SIGN, floats[element].exponent, 0};
    uint32_t size = element_type(element ? element : sought->element)->size, shift = 8 * size - 16;
    if (sought->is_integer)
        return pattern_of_bits(size, (uint64_t)sought->integer);
    uint64_t exponent = floats[element].exponent;
    return (struct pattern){size, exponent << shift, exponent << shift, (exponent | SIGN) << shift};
}

static uint64_t bits_at(const uint8_t *bytes, size_t size)
{
    uint64_t bits = 0;
    memcpy(&bits, bytes, size);
    return bits;
}

/* Whether some float in the word has all the bits of its exponent: adding one to it carries. */
static bool may_match(uint64_t word, uint64_t masks, uint64_t ones, uint64_t signs)
{
    return ((word & masks) + ones) & signs;
}

uint64_t sought_count(const struct sought *sought, uint32_t element, const uint8_t *bytes,
                      size_t size)
{
    struct pattern pattern = sought_pattern(sought, element);
    uint64_t lanes = UINT64_MAX / (UINT64_MAX >> (64 - 8 * pattern.size));
    uint64_t exponent = sought->is_integer ? 0 : pattern.wanted;
    uint64_t masks = exponent * lanes, ones = (exponent & -exponent) * lanes;
    uint64_t signs = lanes << (8 * pattern.size - 1), count = 0;
    for (size_t at = 0; at + pattern.size <= size;) {
        if (masks && at + sizeof(uint64_t) <= size &&
            !may_match(bits_at(bytes + at, sizeof(uint64_t)), masks, ones, signs)) {
            at += sizeof(uint64_t);
            continue;
        }
        count += pattern_matches(pattern, bits_at(bytes + at, pattern.size));
        at += pattern.size;
    }
    return count;
}

unsigned sought_stand_ins(const struct sought *sought)
{
    return sought->is_integer ? 1 : STAND_INS;
}

struct stand_in sought_stand_in(const struct sought *sought, unsigned number, uint32_t element)
{
    struct pattern pattern = sought_pattern(sought, element);
    /* An index that is nearer to zero stays inside any table that it was in. */
    if (sought->is_integer)
        return (struct stand_in){
            (uint64_t)(sought->integer + (sought->integer > 0 ? -1 : 1)) & pattern.care, 0};
    uint64_t step = 1ULL << (8 * pattern.size - 16);
    return (struct stand_in){floats[element].stand_ins[number] * step, step};
}

void sought_fill(const struct sought *sought, uint32_t element, uint8_t *bytes, size_t size)
{
    uint32_t width = element_type(element)->size;
    uint64_t bits = sought->is_integer ? (uint64_t)sought->integer : UINT64_MAX >> (65 - 8 * width);
    for (size_t at = 0; at + width <= size; at += width)
        memcpy(bytes + at, &bits, width);
}

static bool is_below(const struct element_type *type, uint64_t value, uint64_t other)
{
    if (type->is_float)
        return element_as_double(value) < element_as_double(other);
    return type->is_signed ? (int64_t)value < (int64_t)other : value < other;
}

void sought_describe(const struct sought *sought, struct trace_values *values, const uint8_t *bytes,
                     size_t size, struct arena *arena)
{
    const struct element_type *type = element_type(values->element);
    bool is_sought = sought && sought_fits(sought, values->element);
    struct pattern pattern =
        is_sought ? sought_pattern(sought, values->element) : (struct pattern){0};
    for (size_t i = 0; i < size / type->size; i++, values->count++) {
        uint64_t value = element_read(values->element, bytes, i);
        bool is_nan = type->is_float && isnan(element_as_double(value));
        values->nans += is_nan;
        values->infinities += type->is_float && isinf(element_as_double(value));
        if (is_nan ||
            (is_sought && pattern_matches(pattern, bits_at(bytes + i * type->size, type->size)))) {
            if (values->outlier_count++ < OUTLIERS_KEPT)
                (void)array_append(arena, &values->outliers,
                                   (struct trace_outlier){values->count, value});
            continue;
        }
        bool is_first = values->count == values->outlier_count;
        if (is_first || is_below(type, value, values->least))
            values->least = value;
        if (is_first || is_below(type, values->greatest, value))
            values->greatest = value;
    }
}
