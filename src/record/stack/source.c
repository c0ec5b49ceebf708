#include "record/stack/source.h"

#include "support/map.h"
#include "support/regular_file.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum {
    FILE_SLOTS = 4096,
    PROBES = 8,
    MAX_FILE_SIZE = 16 << 20,
    MAX_QUOTE = 400,
};

/* When each file was first seen running. Once it is full, later files go unchecked. */
static struct sighting {
    _Atomic uint64_t path_key;
    _Atomic uint64_t unix_ns;
} sightings[FILE_SLOTS];

static uint64_t nanoseconds(struct timespec time)
{
    return (uint64_t)time.tv_sec * NS_PER_SECOND + (uint64_t)time.tv_nsec;
}

static uint64_t unix_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return nanoseconds(now);
}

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
        sighting->unix_ns = unix_now();
        sighting->path_key = key;
    }
}

static bool was_edited(const char *path, const struct stat *status)
{
    uint64_t key;
    const struct sighting *sighting = sighting_for(path, &key);
    uint64_t modified = nanoseconds(status->st_mtim);
    return sighting && sighting->path_key == key && modified > sighting->unix_ns &&
           modified <= unix_now();
}

static char *read_source(const char *path)
{
    CLEANUP(regular_file_close) struct regular_file file = regular_file_open(path);
    size_t size = (size_t)file.status.st_size;
    if (file.descriptor < 0 || size > MAX_FILE_SIZE || was_edited(path, &file.status))
        return NULL;
    char *text = calloc(1, size + 1);
    if (text && regular_file_read(&file, 0, text, size))
        return text;
    free(text);
    return NULL;
}

/* Python ends a line at any of \n, \r\n and \r. */
static const char *next_line(const char *text)
{
    text += strcspn(text, "\r\n");
    return text + (*text != '\0') + (text[0] == '\r' && text[1] == '\n');
}

const char *source_line(const char *text, uint32_t number, struct arena *arena)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    if (strncmp(text, byte_order_mark, strlen(byte_order_mark)) == 0)
        text += strlen(byte_order_mark);
    for (uint32_t i = 1; i < number && *text; i++)
        text = next_line(text);
    text += strspn(text, " \t\f");
    size_t length = strcspn(text, "\r\n");
    if (length > MAX_QUOTE) {
        length = MAX_QUOTE;
        while (length && (text[length] & 0xc0) == 0x80)
            length--;
    }
    while (length && (text[length - 1] == ' ' || text[length - 1] == '\t'))
        length--;
    return number && length ? arena_printf(arena, "%.*s", (int)length, text) : NULL;
}

void source_quote(struct trace_frame *const *frames, size_t count, struct arena *arena)
{
    char *text = read_source(frames[0]->file);
    for (size_t i = 0; text && i < count; i++)
        frames[i]->source = source_line(text, frames[i]->line, arena);
    free(text);
}
