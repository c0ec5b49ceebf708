#include "symbols/source.h"

#include "support/clock.h"
#include "support/file.h"
#include "support/secrets.h"
#include "support/words.h"

#include <stdlib.h>
#include <string.h>

enum {
    MAX_FILE_SIZE = 16 << 20,
    MAX_QUOTE = 400,
};

/* A time in the future only shows that a file server's clock is wrong. */
static bool was_edited(const struct regular_file *file, uint64_t since_ns)
{
    uint64_t modified_ns = regular_file_modified_ns(file);
    return modified_ns > since_ns && modified_ns <= clock_read(CLOCK_REALTIME);
}

char *source_text(const char *path, uint64_t unchanged_since_ns)
{
    CLEANUP(regular_file_close) struct regular_file file = regular_file_open(path);
    size_t size = (size_t)file.status.st_size;
    if (file.descriptor < 0 || size > MAX_FILE_SIZE || was_edited(&file, unchanged_since_ns))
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
    if (!number || !length)
        return NULL;
    return redact_source(words_format(arena, "%.*s", (int)length, text), arena);
}

const char *source_line_of(const char *path, uint32_t number, uint64_t unchanged_since_ns,
                           struct arena *arena)
{
    char *text = source_text(path, unchanged_since_ns);
    const char *line = text ? source_line(text, number, arena) : NULL;
    free(text);
    return line;
}
