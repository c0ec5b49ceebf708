#include "record/stack/python/notebook.h"

#include "record/stack/python/object.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    MAX_CELL = 1 << 20,
    MAX_VARIABLE = 12,
    MAX_FINAL_NEWLINES = 8, /* IPython drops them from the text that it keeps */
};

void notebook_cell_deinit(struct notebook_cell *cell)
{
    buffer_deinit(&cell->text);
}

static bool parse_hash(const char *path, uint32_t *hash)
{
    static const char colab[] = "ipython-input-";
    const char *name = basename(path);
    if (strncmp(name, colab, strlen(colab)) == 0)
        name += strlen(colab);
    else if (!strstr(path, "/ipykernel_"))
        return false;
    char *end;
    *hash = (uint32_t)strtoul(name, &end, 10);
    return end != name && strcmp(end, ".py") == 0;
}

/* MurmurHash2, with ipykernel's seed. */
static uint32_t cell_hash(const uint8_t *text, size_t size)
{
    const uint32_t multiplier = 0x5bd1e995;
    uint32_t hash = 0xc70f6907 ^ (uint32_t)size;
    uint32_t word;
    for (; size >= sizeof(word); text += sizeof(word), size -= sizeof(word)) {
        memcpy(&word, text, sizeof(word));
        word *= multiplier;
        hash = hash * multiplier ^ (word ^ word >> 24) * multiplier;
    }
    if (size) {
        word = 0;
        memcpy(&word, text, size);
        hash = (hash ^ word) * multiplier;
    }
    hash = (hash ^ hash >> 13) * multiplier;
    return hash ^ hash >> 15;
}

static bool has_hash(struct buffer *text, uint32_t hash)
{
    for (int i = 0; i <= MAX_FINAL_NEWLINES; i++) {
        if (cell_hash(text->data, text->size) == hash)
            return true;
        buffer_append(text, "\n", 1);
    }
    return false;
}

/* N for the name _iN, and otherwise 0. */
static unsigned long cell_number(const char *variable)
{
    if (strncmp(variable, "_i", 2) != 0 || !isdigit((unsigned char)variable[2]))
        return 0;
    char *end;
    unsigned long number = strtoul(variable + 2, &end, 10);
    return *end ? 0 : number;
}

/* IPython drops blank lines from a cell's start, and joins the lines of a continued magic. */
static void align_with_code(struct buffer *buffer)
{
    const char *text = buffer_text(buffer);
    const char *newline = memrchr(text, '\n', strspn(text, " \t\r\n"));
    size_t blank = newline ? (size_t)(newline + 1 - text) : 0;
    if (strstr(text, "\\\n") && strpbrk(text, "%!")) {
        buffer_clear(buffer);
    } else if (blank) {
        buffer->size -= blank;
        memmove(buffer->data, buffer->data + blank, buffer->size);
    }
}

static bool read_string(struct buffer *text, const struct python_layout *layout, uintptr_t object,
                        size_t limit, struct safe_reader *reader)
{
    buffer_clear(text);
    return python_has_type(object, "str", reader) &&
           python_append_string(text, layout, object, limit, reader);
}

bool notebook_find_cell(struct notebook_cell *cell, const struct python_layout *layout,
                        const char *path, uintptr_t frame)
{
    uint32_t hash;
    if (!parse_hash(path, &hash))
        return false;
    CLEANUP(safe_reader_deinit) struct safe_reader reader = {0};
    struct python_items globals =
        python_items_of(layout, safe_read_word(&reader, frame + layout->frame_globals), &reader);

    /* Newest first, for a cell that was run more than once. */
    for (size_t i = globals.count; i-- > 0;) {
        uintptr_t item[2];
        if (!safe_copy(&reader, globals.address + i * globals.stride, item, sizeof(item)))
            break;
        if (!read_string(&cell->text, layout, item[0], MAX_VARIABLE, &reader))
            continue;
        unsigned long number = cell_number(buffer_text(&cell->text));
        if (number && read_string(&cell->text, layout, item[1], MAX_CELL, &reader) &&
            has_hash(&cell->text, hash)) {
            snprintf(cell->name, sizeof(cell->name), "<ipython-input-%lu-%08x>", number, hash);
            align_with_code(&cell->text);
            return true;
        }
    }
    return false;
}
