/*
 * Numbers and lists in plain words. Thread-safe. No result is NULL: when the arena refuses, it is
 * an empty string.
 */
#ifndef GTRACE_SUPPORT_WORDS_H
#define GTRACE_SUPPORT_WORDS_H

#include "support/arena.h"

#include <stdint.h>

const char *words_format(struct arena *arena, const char *format, ...) PRINTF_LIKE(2, 3);

const char *words_count(struct arena *arena, uint64_t count);    /* "18,204" */
const char *words_ordinal(struct arena *arena, uint64_t number); /* "41st" */
const char *words_bytes(struct arena *arena, uint64_t bytes);    /* "64 MiB", "1.5 GiB" */
const char *words_duration(struct arena *arena, uint64_t ns); /* "350 ms", "41.2 s", "2 h 5 min" */
const char *words_signal(struct arena *arena, uint32_t signal); /* "SIGSEGV" */

/* A block's or a thread's index: "717", or "(3, 1, 0)". */
const char *words_index(struct arena *arena, const uint32_t index[3]);

/* "1 launch", "3 launches". */
const char *words_counted(struct arena *arena, uint64_t count, const char *one, const char *many);

/* Adds an item to a list, which starts as "". */
const char *words_join(struct arena *arena, const char *list, const char *separator,
                       const char *item);

/* The text with a capital first letter. */
const char *words_capital(struct arena *arena, const char *text);

#endif
