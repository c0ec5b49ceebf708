#include "analyze/values/element.h"

#include "support/words.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum {
    SAMPLE_BYTES = 64 * 1024
};

static const struct element_type types[] = {
    [GTRACE_ELEMENT_UNKNOWN] = {"byte", 1, false, false},
    [GTRACE_ELEMENT_INT8] = {"int8", 1, false, true},
    [GTRACE_ELEMENT_UINT8] = {"uint8", 1, false, false},
    [GTRACE_ELEMENT_INT16] = {"int16", 2, false, true},
    [GTRACE_ELEMENT_UINT16] = {"uint16", 2, false, false},
    [GTRACE_ELEMENT_INT32] = {"int32", 4, false, true},
    [GTRACE_ELEMENT_UINT32] = {"uint32", 4, false, false},
    [GTRACE_ELEMENT_INT64] = {"int64", 8, false, true},
    [GTRACE_ELEMENT_UINT64] = {"uint64", 8, false, false},
    [GTRACE_ELEMENT_FLOAT16] = {"float16", 2, true, true},
    [GTRACE_ELEMENT_BFLOAT16] = {"bfloat16", 2, true, true},
    [GTRACE_ELEMENT_FLOAT32] = {"float32", 4, true, true},
    [GTRACE_ELEMENT_FLOAT64] = {"float64", 8, true, true},
};

const struct element_type *element_type(uint32_t element)
{
    return &types[element < COUNT_OF(types) ? element : GTRACE_ELEMENT_UNKNOWN];
}

static uint64_t bits_at(const uint8_t *bytes, size_t size, size_t position)
{
    uint64_t bits = 0;
    for (size_t i = size; i-- > 0;)
        bits = bits << 8 | bytes[position * size + i];
    return bits;
}

static double from_float32(uint32_t bits)
{
    float number;
    memcpy(&number, &bits, sizeof(number));
    return number;
}

/* Moving the exponent into a float's leaves it 112 too low, subnormals included. */
static double from_float16(uint32_t bits)
{
    uint32_t moved = (bits & 0x8000) << 16 | (bits & 0x7fff) << 13;
    return (bits & 0x7c00) == 0x7c00 ? from_float32(moved | 0x7f800000)
                                     : from_float32(moved) * 0x1p112;
}

uint64_t element_read(uint32_t element, const uint8_t *bytes, size_t position)
{
    const struct element_type *type = element_type(element);
    uint64_t bits = bits_at(bytes, type->size, position);
    if (type->size == sizeof(bits) || !type->is_signed)
        return bits;
    if (!type->is_float) {
        uint64_t sign = 1ULL << (8 * type->size - 1);
        return (bits ^ sign) - sign;
    }
    double number = element == GTRACE_ELEMENT_FLOAT16
                        ? from_float16((uint32_t)bits)
                        : from_float32((uint32_t)bits << (32 - 8 * type->size));
    memcpy(&bits, &number, sizeof(bits));
    return bits;
}

double element_as_double(uint64_t widened)
{
    double number;
    memcpy(&number, &widened, sizeof(number));
    return number;
}

const char *element_words(uint32_t element, uint64_t widened, struct arena *arena)
{
    const struct element_type *type = element_type(element);
    if (!type->is_float)
        return type->is_signed ? words_format(arena, "%" PRId64, (int64_t)widened)
                               : words_format(arena, "%" PRIu64, widened);
    double number = element_as_double(widened);
    if (isnan(number))
        return "NaN";
    if (isinf(number))
        return number < 0 ? "-infinity" : "infinity";
    /* With four digits, the largest float16 values would need an exponent. */
    return words_format(arena, "%.*g", type->size > 2 ? 7 : fabs(number) < 1e4 ? 4 : 5, number);
}

/* What each type's values are like in most programs. Zeros tell nothing, and are not asked. */

static bool is_like_int64(uint64_t bits)
{
    return bits + (1ULL << 31) < 1ULL << 32 || ((uint32_t)bits == 0 && bits >> 55 == 0);
}

static bool is_like_int32(uint64_t bits)
{
    return (uint32_t)(bits + (1U << 23)) < 1U << 24;
}

static bool is_like_bool(uint64_t bits)
{
    return bits == 1;
}

static bool is_like_bfloat16(uint64_t bits)
{
    return (bits & 0x7fff) - 0x3400 < 0x1400 || (bits & 0x7f80) == 0x7f80;
}

static bool is_like_float16(uint64_t bits)
{
    return (bits & 0x7fff) - 0x0c00 < 0x4800;
}

static bool is_like_float32(uint64_t bits)
{
    return (bits >> 23 & 0xff) - 80 < 80 || (bits >> 23 & 0xff) == 0xff;
}

static bool is_like_float64(uint64_t bits)
{
    return (bits >> 52 & 0x7ff) - 1000 < 44;
}

/* Whether that share of the elements that are not zero fit, in each of two interleaved halves. */
static bool mostly(const uint8_t *bytes, size_t size, uint32_t element, bool (*fits)(uint64_t),
                   unsigned percent)
{
    const struct element_type *type = &types[element];
    size_t seen[2] = {0}, fitting[2] = {0};
    for (size_t i = 0; i < size / type->size; i++) {
        uint64_t bits = bits_at(bytes, type->size, i);
        seen[i % 2] += bits != 0;
        fitting[i % 2] += bits && fits(bits);
    }
    /* A round float32, such as 1, is a zero and then a fine 16-bit float. */
    if (type->is_float && type->size < sizeof(double) && size >= 16 && 4 * seen[0] < seen[1])
        return false;
    if (!type->is_float)
        return seen[0] + seen[1] &&
               100 * (fitting[0] + fitting[1]) >= percent * (seen[0] + seen[1]);
    return seen[0] + seen[1] && 100 * fitting[0] >= percent * seen[0] &&
           100 * fitting[1] >= percent * seen[1];
}

enum gtrace_element element_guess(const uint8_t *bytes, size_t size)
{
    /* The first that fits wins, since a wider float's top looks like a narrower float. */
    static const struct {
        enum gtrace_element element;
        unsigned percent;
        bool (*fits)(uint64_t bits);
    } guesses[] = {
        {GTRACE_ELEMENT_INT64, 75, is_like_int64},
        {GTRACE_ELEMENT_INT32, 75, is_like_int32},
        {GTRACE_ELEMENT_UINT8, 100, is_like_bool},
        {GTRACE_ELEMENT_BFLOAT16, 95, is_like_bfloat16},
        {GTRACE_ELEMENT_FLOAT16, 95, is_like_float16},
        {GTRACE_ELEMENT_FLOAT32, 90, is_like_float32},
        {GTRACE_ELEMENT_FLOAT64, 90, is_like_float64},
    };
    size = size < SAMPLE_BYTES ? size : SAMPLE_BYTES;
    for (size_t i = 0; i < COUNT_OF(guesses); i++) {
        if (mostly(bytes, size, guesses[i].element, guesses[i].fits, guesses[i].percent))
            return guesses[i].element;
    }
    return GTRACE_ELEMENT_UNKNOWN;
}
