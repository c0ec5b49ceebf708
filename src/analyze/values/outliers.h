/* A buffer's range, and the values that stand outside it. Thread-safe. */
#ifndef GTRACE_ANALYZE_VALUES_OUTLIERS_H
#define GTRACE_ANALYZE_VALUES_OUTLIERS_H

#include "trace/model.h"

/* An integer that the kernel was given, which may be a table's size or a buffer's length. */
struct given_number {
    int64_t value;
    bool is_certain;   /* a whole parameter, or in the assertion; not a part of a struct */
    bool may_be_bound; /* a tensor's dimension, where these integers failed a check of indices */
};

/* In rising order, and with no value twice. */
typedef ARRAY(struct given_number) given_numbers;

/* Fills in the range and the outliers, from the element and the count that are set. */
void outliers_find(struct trace_values *values, const uint8_t *bytes, const given_numbers *numbers,
                   struct arena *arena);

#endif
