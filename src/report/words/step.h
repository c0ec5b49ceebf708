/* A step, its costs and the difference of two runs, in words. */
#ifndef GTRACE_REPORT_WORDS_STEP_H
#define GTRACE_REPORT_WORDS_STEP_H

#include "analyze/steps/compare.h"

/* Of a row by line: "model.py:19". Never NULL. */
const char *profile_row_place(const struct profile_row *row);

/* "12%", or "under 1%". */
const char *percent_words(double percent, struct arena *arena);

/* "A step takes 12 ms (mean of 80), and the GPU is idle for 40% of it" */
const char *step_headline(const struct steady_step *step, struct arena *arena);

/* "the host is elsewhere before train.py:22" */
const char *cost_words(const struct step_cost *cost, struct arena *arena);
const char *cost_advice(const struct steady_step *step, const struct step_cost *cost,
                        struct arena *arena);

/* "64 MiB to the GPU from pageable memory", for a copy of the mean size. */
const char *copy_words(const struct copy_row *row, struct arena *arena);

/* "21 GiB/s", with a ~ if it is an estimate. NULL for 0. */
const char *bandwidth_words(const struct copy_row *row, uint64_t bandwidth, struct arena *arena);

const char *comparison_headline(const struct run_comparison *comparison, struct arena *arena);

/* NULL when there is none. */
const char *comparison_caveat(const struct run_comparison *comparison);

#endif
