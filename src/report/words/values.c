#include "report/words/values.h"

#include "analyze/values/element.h"
#include "analyze/values/suspicion.h"
#include "report/words/things.h"
#include "support/words.h"
#include "trace/errors.h"

#include <inttypes.h>

enum {
    MAX_LISTED = 64,
    MAX_OUTLIERS_LISTED = 4,
};

static const char *size_words(const struct trace_values *values, struct arena *arena)
{
    const char *name = element_type(values->element)->name;
    const char *lead = values->cut_short ? "the first " : values->count_is_guess ? "about " : "";
    if (!values->element)
        return words_format(arena, "%s%s", lead,
                            words_counted(arena, values->count, "byte", "bytes"));
    if (values->element_is_guess)
        return words_format(arena, "%s%s, %s at a guess", lead,
                            words_counted(arena, values->count, "value", "values"), name);
    return words_format(arena, "%s%s %s", lead, words_count(arena, values->count), name);
}

static const char *range_words(const struct trace_values *values, struct arena *arena)
{
    const char *least = element_words(values->element, values->least, arena);
    if (values->least == values->greatest)
        return words_format(arena, "only %s", least);
    if (!values->element)
        return values->layout.type ? "values that gtrace cannot read"
                                   : "data of no type that gtrace can tell";
    return words_format(arena, "%s to %s", least,
                        element_words(values->element, values->greatest, arena));
}

static const char *whole_words(const struct trace_values *values, struct arena *arena)
{
    size_t count = values->whole.count / element_type(values->element)->size;
    const char *list = "";
    for (size_t i = 0; i < count && i < MAX_LISTED; i++) {
        uint64_t value = element_read(values->element, values->whole.items, i);
        list = words_join(arena, list, ", ", element_words(values->element, value, arena));
    }
    return words_format(arena, "[%s]", list);
}

static const char *position_words(const struct trace_values *values, uint64_t position,
                                  struct arena *arena)
{
    return values->layout.type
               ? layout_index_words(&values->layout, values->first + position, arena)
               : words_format(arena, "%" PRIu64, position);
}

/* "24 at [5, 41]", "1003 at element 717", or "-100 at elements 0, 1, 2, 3 and 9 more". */
static const char *outlier_words(const struct trace_values *values, struct arena *arena)
{
    const struct trace_outlier *first = values->outliers.items;
    size_t count = values->outliers.count;
    count = count < MAX_OUTLIERS_LISTED ? count : MAX_OUTLIERS_LISTED;
    bool alike = count > 1 && count == values->outlier_count;
    for (size_t i = 0; i < count; i++)
        alike &= first[i].value == first->value;
    const char *list = "";
    for (size_t i = 0; i < count; i++) {
        const char *item = position_words(values, first[i].position, arena);
        if (!alike || !i)
            item = words_format(arena, "%s at %s%s",
                                element_words(values->element, first[i].value, arena),
                                values->layout.type || i ? ""
                                : alike                  ? "elements "
                                                         : "element ",
                                item);
        list = words_join(arena, list, i + 1 == values->outlier_count ? " and " : ", ", item);
    }
    if (values->outlier_count > count)
        list = words_format(arena, "%s and %s more", list,
                            words_count(arena, values->outlier_count - count));
    return list;
}

static const char *contents_words(const struct trace_values *values, struct arena *arena)
{
    if (values->whole.count && values->outliers.count && !values->is_harmless)
        return words_format(arena, "%s, where the odd one out is %s", whole_words(values, arena),
                            outlier_words(values, arena));
    if (values->whole.count && (values->least != values->greatest || values->outliers.count))
        return whole_words(values, arena);
    if (!values->outliers.count)
        return range_words(values, arena);
    if (values->nans >= values->count)
        return "only NaN";
    if (values->outlier_count >= values->count)
        return words_format(arena, "%s and %s", words_counted(arena, values->nans, "NaN", "NaNs"),
                            words_counted(arena, values->infinities, "infinity", "infinities"));
    return words_format(arena, "%s, except %s", range_words(values, arena),
                        outlier_words(values, arena));
}

/* "The int64 [16, 60] tensor", or "Parameter 3 (1,024 int64)". */
static const char *name_words(const struct trace_values *values, struct arena *arena)
{
    const char *layout = layout_words(&values->layout, arena);
    if (layout && !values->first && !values->cut_short)
        return words_format(arena, "The %s tensor", layout);
    if (layout)
        return words_format(arena, "The %s tensor, from %s to %s,", layout,
                            position_words(values, 0, arena),
                            position_words(values, values->count - 1, arena));
    if (values->in_struct)
        return words_format(arena, "The buffer at offset %" PRIu32 " of parameter %" PRIu32 " (%s)",
                            values->offset, values->parameter, size_words(values, arena));
    if (!values->parameter)
        return words_format(arena, "The buffer (%s)", size_words(values, arena));
    return words_format(arena, "Parameter %" PRIu32 " (%s)", values->parameter,
                        size_words(values, arena));
}

static const char *describe(const struct trace_values *values, bool doubts_outliers,
                            struct arena *arena)
{
    const char *doubt =
        doubts_outliers
            ? words_format(arena, " Element %" PRIu64 " may be a leftover, past the buffer's end.",
                           values->outliers.items->position)
            : "";
    const char *likeness = values->resembles
                               ? words_format(arena, ", which looks more like %s data",
                                              element_type(values->resembles)->name)
                               : "";
    return words_format(arena, "%s held %s%s.%s%s", name_words(values, arena),
                        contents_words(values, arena), likeness, doubt,
                        values->changed ? " Other work may have changed it since it was read."
                                        : "");
}

const char *values_sentence(const struct trace_values *values, struct arena *arena)
{
    return describe(values, outliers_are_doubtful(values), arena);
}

/* An assert shows that a bad value was read, so a lone outlier is hardly a leftover. */
const char *values_guilty_sentence(const struct trace_values *values, uint32_t error,
                                   struct arena *arena)
{
    bool was_read = error == ERROR_ASSERT && values->outlier_count == 1;
    return describe(values, outliers_are_doubtful(values) && !was_read, arena);
}
