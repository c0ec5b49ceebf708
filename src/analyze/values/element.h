/* The types of a buffer's elements: reading them, printing them and guessing them. Thread-safe. */
#ifndef GTRACE_ANALYZE_VALUES_ELEMENT_H
#define GTRACE_ANALYZE_VALUES_ELEMENT_H

#include "trace/model.h"

struct element_type {
    const char *name; /* "int64"; "byte" for an unknown type */
    uint32_t size;
    bool is_float;
    bool is_signed;
};

/* Never NULL. */
const struct element_type *element_type(uint32_t element);

/* The element at this position, widened as in struct trace_outlier. */
uint64_t element_read(uint32_t element, const uint8_t *bytes, size_t position);

double element_as_double(uint64_t widened);

/* "1003", "-0.25", "NaN". */
const char *element_words(uint32_t element, uint64_t widened, struct arena *arena);

/* What these bytes look like. Unknown if they are all zero, or look like nothing. */
enum gtrace_element element_guess(const uint8_t *bytes, size_t size);

#endif
