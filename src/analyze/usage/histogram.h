/* Percentiles of any number of durations, within 1%, in bounded memory. Not thread-safe. */
#ifndef GTRACE_ANALYZE_USAGE_HISTOGRAM_H
#define GTRACE_ANALYZE_USAGE_HISTOGRAM_H

#include "support/arena.h"

#include <stdint.h>

/* All zeros is empty. */
struct histogram {
    uint64_t count;
    uint64_t least; /* exact */
    uint64_t most;  /* exact */
    bool incomplete;
    uint64_t **octaves; /* counts; NULL where there are none */
};

/* When the arena refuses, the histogram gives up its percentiles and keeps the rest. */
void histogram_add(struct histogram *histogram, uint64_t value, struct arena *arena);

/* The least value that `percent` of all do not exceed. False when it is not known. */
bool histogram_percentile(const struct histogram *histogram, unsigned percent, uint64_t *value);

#endif
