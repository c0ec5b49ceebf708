#include "support/arena.h"

#include <stdalign.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    CHUNK_SIZE = 32 * 1024,
    ALIGNMENT = alignof(uint64_t),
};

struct arena_chunk {
    struct arena_chunk *next;
    size_t used;
    size_t capacity;
    alignas(ALIGNMENT) char data[];
};

void arena_deinit(struct arena *arena)
{
    while (arena->chunks) {
        struct arena_chunk *chunk = arena->chunks;
        arena->chunks = chunk->next;
        free(chunk);
    }
    *arena = (struct arena){.limit = arena->limit};
}

static struct arena_chunk *add_chunk(struct arena *arena, size_t needed)
{
    bool large = needed > CHUNK_SIZE / 4;
    size_t capacity = large ? needed : CHUNK_SIZE;
    if (arena->limit && arena->size + capacity > arena->limit)
        return NULL;
    struct arena_chunk *chunk = calloc(1, sizeof(*chunk) + capacity);
    if (!chunk)
        return NULL;
    chunk->capacity = capacity;
    arena->size += capacity;

    /* A large piece goes second, so that the room left in the first chunk is still used. */
    struct arena_chunk **link = large && arena->chunks ? &arena->chunks->next : &arena->chunks;
    chunk->next = *link;
    *link = chunk;
    return chunk;
}

void *arena_alloc(struct arena *arena, size_t count, size_t size)
{
    size_t bytes;
    struct arena_chunk *chunk = NULL;
    if (!__builtin_mul_overflow(count, size, &bytes) && bytes <= SIZE_MAX / 4) {
        bytes = (bytes + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
        chunk = arena->chunks;
        if (!chunk || chunk->capacity - chunk->used < bytes)
            chunk = add_chunk(arena, bytes);
    }
    if (!chunk) {
        arena->failed = true;
        return NULL;
    }
    void *piece = chunk->data + chunk->used;
    chunk->used += bytes;
    return piece;
}

void *arena_copy(struct arena *arena, const void *data, size_t size)
{
    void *copy = arena_alloc(arena, 1, size);
    if (copy && size)
        memcpy(copy, data, size);
    return copy;
}

char *arena_strdup(struct arena *arena, const char *text)
{
    return text ? arena_copy(arena, text, strlen(text) + 1) : NULL;
}

char *arena_vprintf(struct arena *arena, const char *format, va_list arguments)
{
    va_list again;
    va_copy(again, arguments);
    int length = vsnprintf(NULL, 0, format, again);
    va_end(again);
    char *text = arena_alloc(arena, length < 0 ? SIZE_MAX : (size_t)length + 1, 1);
    if (text)
        vsnprintf(text, (size_t)length + 1, format, arguments);
    return text;
}
