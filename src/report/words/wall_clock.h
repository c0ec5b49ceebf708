/* Where a run's time went, in words. They hold raw text. */
#ifndef GTRACE_REPORT_WORDS_WALL_CLOCK_H
#define GTRACE_REPORT_WORDS_WALL_CLOCK_H

#include "analyze/steps/wall_clock.h"

/* "The 8.1 s since CUDA started went to" */
const char *wall_headline(const struct wall_clock *wall, struct arena *arena);

/* "compiling and loading kernels" */
const char *wall_kind_words(enum wall_kind kind);

/* "5.2 s at train.py:30, which compiled scale_rows 52 times" */
const char *wall_line_words(enum wall_kind kind, const struct wall_line *line, struct arena *arena);

/* For a line that compiles or tunes again and again. Otherwise NULL. */
const char *wall_advice(const struct wall_part *part);

/* "The GPU is idle for an estimated 80% of the time after start-up", or why that is unknown. */
const char *wall_idle_words(const struct wall_clock *wall, struct arena *arena);

#endif
