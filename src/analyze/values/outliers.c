#include "analyze/values/outliers.h"

#include "analyze/values/element.h"

#include <math.h>

enum {
    OUTLIERS_KEPT = 4,
    MINORITY = 4, /* outliers are at most one in so many */
    A_FEW = 3,    /* so few need no other sign of being apart */
    GAP_BITS = 8, /* values this much longer than all others are apart from them */
    FAR_WIDTHS = 3,
    MAX_BITS = 64,
};

/* Integers outside these are outliers. */
struct fences {
    int64_t low;
    int64_t high;
};

/* The values from one given number up to the next. */
struct value_band {
    uint64_t count;
    int64_t greatest;
};

struct census {
    uint64_t by_length[MAX_BITS + 1]; /* of the magnitude, in bits */
    struct value_band *bands;         /* the first is below every given number */
    uint64_t negatives;
    int64_t least;
    int64_t greatest;
    int64_t a_negative;
    bool negatives_differ;
};

static void add_outlier(struct trace_values *values, uint64_t position, uint64_t value,
                        struct arena *arena)
{
    if (values->outlier_count++ < OUTLIERS_KEPT)
        (void)array_append(arena, &values->outliers, (struct trace_outlier){position, value});
}

/* Keeps the lowest few in rising order. */
static void keep_if_low(double lowest[A_FEW + 1], double number)
{
    size_t place = A_FEW;
    if (!(number < lowest[place]))
        return;
    for (; place && number < lowest[place - 1]; place--)
        lowest[place] = lowest[place - 1];
    lowest[place] = number;
}

/* How far a number may lie from the middle of all but the few extremes. */
static double float_reach(const struct trace_values *values, const uint8_t *bytes, double *middle)
{
    double lowest[A_FEW + 1], highest_negated[A_FEW + 1];
    for (size_t i = 0; i <= A_FEW; i++)
        lowest[i] = highest_negated[i] = INFINITY;
    for (uint64_t i = 0; i < values->count; i++) {
        double number = element_as_double(element_read(values->element, bytes, i));
        if (isfinite(number)) {
            keep_if_low(lowest, number);
            keep_if_low(highest_negated, -number);
        }
    }
    double width = -highest_negated[A_FEW] - lowest[A_FEW];
    bool is_telling = width > 0 && isfinite(width) && values->count >= 2 * A_FEW * MINORITY;
    *middle = is_telling ? lowest[A_FEW] + width / 2 : 0;
    return is_telling ? FAR_WIDTHS * width : INFINITY;
}

static void summarize_floats(struct trace_values *values, const uint8_t *bytes, struct arena *arena)
{
    double least = INFINITY, greatest = -INFINITY, middle;
    double reach = float_reach(values, bytes, &middle);
    for (uint64_t i = 0; i < values->count; i++) {
        uint64_t value = element_read(values->element, bytes, i);
        double number = element_as_double(value);
        values->nans += isnan(number) != 0;
        values->infinities += isinf(number) != 0;
        if (!isfinite(number) || number > middle + reach || number < middle - reach) {
            add_outlier(values, i, value, arena);
            continue;
        }
        if (number < least) {
            least = number;
            values->least = value;
        }
        if (number > greatest) {
            greatest = number;
            values->greatest = value;
        }
    }
}

/* An unsigned value that is too large for the sign stays the largest. */
static int64_t ordered(const struct trace_values *values, uint64_t value)
{
    return values->element == GTRACE_ELEMENT_UINT64 && value > INT64_MAX ? INT64_MAX
                                                                         : (int64_t)value;
}

static size_t band_of(const given_numbers *numbers, int64_t value)
{
    return array_partition_point(number, numbers, number->value <= value);
}

static void count_value(struct census *census, const given_numbers *numbers, int64_t value)
{
    uint64_t magnitude = value < 0 ? 0 - (uint64_t)value : (uint64_t)value;
    census->by_length[magnitude ? MAX_BITS - __builtin_clzll(magnitude) : 0]++;
    census->least = value < census->least ? value : census->least;
    census->greatest = value > census->greatest ? value : census->greatest;
    if (value < 0) {
        census->negatives_differ |= census->negatives++ && value != census->a_negative;
        census->a_negative = value;
        return;
    }
    struct value_band *band = &census->bands[band_of(numbers, value)];
    band->count++;
    band->greatest = value > band->greatest ? value : band->greatest;
}

/* Only what needs over 32 bits is far from zero, since padding makes any value look far away. */
static int64_t magnitude_before_gap(const struct census *census, uint64_t count)
{
    uint64_t above = count - census->by_length[0];
    for (int length = 1, last = 0; length <= MAX_BITS; length++) {
        if (!census->by_length[length])
            continue;
        if ((last || length > 32) && length - last > GAP_BITS && above * MINORITY <= count)
            return (1LL << last) - 1;
        above -= census->by_length[length];
        last = length;
    }
    return INT64_MAX;
}

/* The largest given number that most values come up to and a minority reach: a table's size. */
static int64_t last_valid_index(const struct census *census, const given_numbers *numbers,
                                uint64_t count)
{
    uint64_t above = 0;
    for (size_t i = numbers->count; i-- > 0;) {
        const struct given_number *size = &numbers->items[i];
        bool is_highest_reached = !above && census->bands[i + 1].count;
        above += census->bands[i + 1].count;
        /* The table's size is this number or a smaller one, so what reaches it is out of range. */
        if (size->may_be_bound && is_highest_reached && above < count && !census->negatives)
            return size->value - 1;
        if (above * MINORITY > count || size->value < 2)
            break;
        int64_t highest_inside = 0;
        for (size_t below = i + 1; !highest_inside && below-- > 0;)
            highest_inside = census->bands[below].greatest;
        /* A struct's padding holds junk, which cuts some healthy ranges by chance. */
        bool sparse = 2.0 * (double)above * (double)size->value <
                      (double)(count - above) * (double)(census->greatest - size->value + 1);
        if (above && highest_inside >= size->value / 2 &&
            (size->is_certain || above <= A_FEW || sparse))
            return size->value - 1;
    }
    return INT64_MAX;
}

/* A negative value that the kernel was also given means something to it, as ignore_index does. */
static bool negatives_stand_out(const struct census *census, const given_numbers *numbers,
                                uint64_t count)
{
    if (!census->negatives || census->negatives * MINORITY > count)
        return false;
    if (census->negatives_differ)
        return census->negatives <= A_FEW;
    size_t band = band_of(numbers, census->a_negative);
    return !band || numbers->items[band - 1].value != census->a_negative ||
           !numbers->items[band - 1].is_certain;
}

static struct fences find_fences(const struct trace_values *values, const uint8_t *bytes,
                                 const given_numbers *numbers, struct arena *arena)
{
    struct census census = {
        .bands = arena_alloc(arena, numbers->count + 1, sizeof(*census.bands)),
        .least = INT64_MAX,
        .greatest = INT64_MIN,
    };
    if (!census.bands || element_type(values->element)->size == 1)
        return (struct fences){INT64_MIN, INT64_MAX};
    for (uint64_t i = 0; i < values->count; i++)
        count_value(&census, numbers, ordered(values, element_read(values->element, bytes, i)));
    int64_t magnitude = magnitude_before_gap(&census, values->count);
    int64_t index = last_valid_index(&census, numbers, values->count);
    struct fences fences = {-magnitude - 1, index < magnitude ? index : magnitude};
    /* Many kernels count a negative index from the end, so it is blamed last. */
    if (fences.high >= census.greatest && fences.low <= census.least &&
        negatives_stand_out(&census, numbers, values->count))
        fences.low = 0;
    return fences;
}

static void summarize_integers(struct trace_values *values, const uint8_t *bytes,
                               const given_numbers *numbers, struct arena *arena)
{
    struct fences fences = find_fences(values, bytes, numbers, arena);
    for (uint64_t i = 0; i < values->count; i++) {
        uint64_t value = element_read(values->element, bytes, i);
        int64_t place = ordered(values, value);
        bool first = values->outlier_count == i;
        if (place < fences.low || place > fences.high) {
            add_outlier(values, i, value, arena);
            continue;
        }
        if (first || place < ordered(values, values->least))
            values->least = value;
        if (first || place > ordered(values, values->greatest))
            values->greatest = value;
    }
}

void outliers_find(struct trace_values *values, const uint8_t *bytes, const given_numbers *numbers,
                   struct arena *arena)
{
    if (element_type(values->element)->is_float)
        summarize_floats(values, bytes, arena);
    else
        summarize_integers(values, bytes, numbers, arena);
}
