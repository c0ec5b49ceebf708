#include "record/stack/python/sources.h"

#include "support/clock.h"
#include "support/map.h"
#include "symbols/source.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

enum {
    FILE_SLOTS = 4096,
    PROBES = 8,
};

/* When each file was first seen running. Once it is full, later files go unchecked. */
static struct sighting {
    _Atomic uint64_t path_key;
    _Atomic uint64_t unix_ns;
} sightings[FILE_SLOTS];

/* The path's own slot, or an empty one for it, or NULL. */
static struct sighting *sighting_for(const char *path, uint64_t *key)
{
    *key = hash_bytes(0, path, strlen(path)) | 1;
    for (size_t i = 0; i < PROBES; i++) {
        struct sighting *sighting = &sightings[(*key / 2 + i) % FILE_SLOTS];
        if (!sighting->path_key || sighting->path_key == *key)
            return sighting;
    }
    return NULL;
}

void source_note_running(const char *path)
{
    uint64_t key;
    struct sighting *sighting = sighting_for(path, &key);
    if (sighting && !sighting->path_key) {
        sighting->unix_ns = clock_read(CLOCK_REALTIME);
        sighting->path_key = key;
    }
}

static uint64_t first_seen_ns(const char *path)
{
    uint64_t key;
    const struct sighting *sighting = sighting_for(path, &key);
    return sighting && sighting->path_key == key ? sighting->unix_ns : UINT64_MAX;
}

void source_quote(struct trace_frame *const *frames, size_t count, struct arena *arena)
{
    char *text = source_text(frames[0]->file, first_seen_ns(frames[0]->file));
    for (size_t i = 0; text && i < count; i++)
        frames[i]->source = source_line(text, frames[i]->line, arena);
    free(text);
}
