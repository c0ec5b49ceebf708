/* Memory that is allocated piece by piece and freed all at once. Not thread-safe. */
#ifndef GTRACE_SUPPORT_ARENA_H
#define GTRACE_SUPPORT_ARENA_H

#include "support/compiler.h"

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>

/* All zeros is an empty arena with no limit. */
struct arena {
    struct arena_chunk *chunks;
    size_t size;  /* bytes taken from malloc */
    size_t limit; /* most that size may reach, or 0 */
    bool failed;  /* an allocation was refused, so whatever was being built is incomplete */
};

/* Frees everything and leaves the arena empty, with its limit. */
void arena_deinit(struct arena *arena);

/* These return NULL and set arena->failed when memory or the limit runs out. */
void *arena_alloc(struct arena *arena, size_t count, size_t size); /* zeroed */
void *arena_copy(struct arena *arena, const void *data, size_t size);
char *arena_strdup(struct arena *arena, const char *text); /* NULL gives NULL */
char *arena_vprintf(struct arena *arena, const char *format, va_list arguments) PRINTF_LIKE(2, 0);

#endif
