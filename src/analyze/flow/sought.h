/* The bad value that is followed back, and how to find it in a buffer's bytes. Thread-safe. */
#ifndef GTRACE_ANALYZE_FLOW_SOUGHT_H
#define GTRACE_ANALYZE_FLOW_SOUGHT_H

#include "trace/model.h"

/* One integer; or else any NaN or positive infinity, since masks are full of the negative one. */
struct sought {
    bool is_integer;
    int64_t integer;
    uint32_t element; /* of the buffer in which an integer was found */
};

/* Whether a buffer with these elements can hold it. */
bool sought_fits(const struct sought *sought, uint32_t element);

/*
 * Patterns, counts and stand-ins need elements that fit, but also take an unknown type. They then
 * find all that could be the value, and so also about one in a hundred halves of ordinary float32
 * numbers.
 */

/* An element of `size` bytes matches if its bits in `care` are `wanted`, unless it is `spared`. */
struct pattern {
    uint64_t size;
    uint64_t care;
    uint64_t wanted;
    uint64_t spared;
};

struct pattern sought_pattern(const struct sought *sought, uint32_t element);

/* Matches the elements that have the low bytes of `bits`, and no others. */
static inline struct pattern pattern_of_bits(uint64_t size, uint64_t bits)
{
    uint64_t all = UINT64_MAX >> (64 - 8 * size);
    return (struct pattern){size, all, bits & all, ~(bits & all)};
}

static inline bool pattern_matches(struct pattern pattern, uint64_t bits)
{
    return (bits & pattern.care) == pattern.wanted && bits != pattern.spared;
}

/* How many of the elements are it. */
uint64_t sought_count(const struct sought *sought, uint32_t element, const uint8_t *bytes,
                      size_t size);

/* The bits of a harmless element to put in its place, and how to vary them a little. */
struct stand_in {
    uint64_t first;
    uint64_t step;
};

/* How many different stand-ins there are. */
unsigned sought_stand_ins(const struct sought *sought);
struct stand_in sought_stand_in(const struct sought *sought, unsigned number, uint32_t element);

/* Sets every element to it. */
void sought_fill(const struct sought *sought, uint32_t element, uint8_t *bytes, size_t size);

/*
 * Adds the next bytes of a buffer to its values, whose element is set and may be any. With a sought
 * value, that is the outliers and the range is of the rest. With NULL there are none.
 */
void sought_describe(const struct sought *sought, struct trace_values *values, const uint8_t *bytes,
                     size_t size, struct arena *arena);

#endif
