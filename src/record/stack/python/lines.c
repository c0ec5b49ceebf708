/* Decodes the three formats of a code object's line table. */
#include "record/stack/python/object.h"

enum {
    MAX_LINE_TABLE = 4 << 20,
    NO_LINE = 0,
};

struct line_table {
    const uint8_t *at;
    const uint8_t *end;
};

static bool has_more(const struct line_table *table)
{
    return table->at < table->end;
}

static uint8_t next_byte(struct line_table *table)
{
    return has_more(table) ? *table->at++ : 0;
}

/* 3.9: pairs of how far the offset moves and how far the line then moves. */
static int64_t line_from_lnotab(struct line_table *table, int64_t line, int64_t offset)
{
    for (int64_t start = 0; has_more(table);) {
        start += next_byte(table);
        if (start > offset)
            break;
        line += (int8_t)next_byte(table);
    }
    return line;
}

/* 3.10: pairs of a range's length and how far the line moves for it. */
static int64_t line_from_ranges(struct line_table *table, int64_t line, int64_t offset)
{
    for (int64_t end = 0; has_more(table);) {
        end += next_byte(table);
        int8_t change = (int8_t)next_byte(table);
        if (change != INT8_MIN)
            line += change;
        if (end > offset)
            return change == INT8_MIN ? NO_LINE : line;
    }
    return NO_LINE;
}

/* Six bits a byte, lowest first, with the sign in the lowest bit of all. */
static int64_t next_signed(struct line_table *table)
{
    uint64_t value = 0;
    uint8_t byte = 0x40;
    for (unsigned shift = 0; (byte & 0x40) && shift < 36; shift += 6) {
        byte = next_byte(table);
        value |= (uint64_t)(byte & 0x3f) << shift;
    }
    return value & 1 ? -(int64_t)(value >> 1) : (int64_t)(value >> 1);
}

/* From 3.11: only an entry's first byte has its top bit set. It holds a form and a length. */
static int64_t line_from_locations(struct line_table *table, int64_t line, int64_t offset)
{
    enum {
        FORM_SAME_LINE = 10, /* the next two forms move on by one and two lines */
        FORM_NO_COLUMNS = 13,
        FORM_NO_LOCATION = 15,
    };
    for (int64_t end = 0; has_more(table);) {
        uint8_t first = next_byte(table);
        if (!(first & 0x80))
            continue;
        int form = first >> 3 & 15;
        if (form >= FORM_NO_COLUMNS && form != FORM_NO_LOCATION)
            line += next_signed(table);
        else if (form > FORM_SAME_LINE && form < FORM_NO_COLUMNS)
            line += form - FORM_SAME_LINE;
        end += 2 * ((first & 7) + 1);
        if (end > offset)
            return form == FORM_NO_LOCATION ? NO_LINE : line;
    }
    return NO_LINE;
}

uint32_t python_line_at(const struct python_layout *layout, uintptr_t code, int64_t offset,
                        struct peek *peek)
{
    static int64_t (*const decoders[])(struct line_table *, int64_t, int64_t) = {
        [PYTHON_LINES_LNOTAB] = line_from_lnotab,
        [PYTHON_LINES_RANGES] = line_from_ranges,
        [PYTHON_LINES_LOCATIONS] = line_from_locations,
    };
    uintptr_t bytes = peek_word(peek, code + layout->code_lines);
    size_t size = peek_word(peek, bytes + PYTHON_OBJECT_SIZE);
    CLEANUP(buffer_deinit) struct buffer copy = {0};
    const uint8_t *data = (const uint8_t *)(bytes + PYTHON_BYTES_DATA);
    if (peek) {
        if (size > MAX_LINE_TABLE || !buffer_reserve(&copy, size + 1) ||
            !peek_copy(peek, (uintptr_t)data, copy.data, size))
            return NO_LINE;
        data = copy.data;
    }
    struct line_table table = {data, data + size};
    int64_t line = peek_int(peek, code + layout->code_first_line);
    if (offset >= 0)
        line = decoders[layout->line_format](&table, line, offset);
    return line > 0 ? (uint32_t)line : NO_LINE;
}
