#include "record/stack/python/object.h"

#include "support/text.h"

enum {
    MAX_ITEMS = 1 << 17,
    WORD = sizeof(uintptr_t),
};

static bool append_if_ascii(struct buffer *out, uintptr_t address, size_t count,
                            struct safe_reader *reader)
{
    uint8_t *room = buffer_reserve(out, count);
    if (!room || !safe_read(reader, address, room, count))
        return false;
    uint8_t bits = 0;
    for (size_t i = 0; i < count; i++)
        bits |= room[i];
    if (bits < 0x80)
        out->size += count;
    return bits < 0x80;
}

bool python_append_string(struct buffer *out, const struct python_layout *layout, uintptr_t string,
                          size_t limit, struct safe_reader *reader)
{
    struct python_characters characters = python_characters_of(layout, string, reader);
    size_t width = characters.width;
    size_t count = characters.count < limit ? characters.count : limit;
    if (width != 1 && width != 2 && width != 4)
        return false;
    if (width == 1 && append_if_ascii(out, characters.address, count, reader))
        return true;
    for (size_t i = 0; i < count; i++) {
        uint32_t character = 0;
        if (!safe_read(reader, characters.address + i * width, &character, width))
            return false;
        text_append_character(out, character);
    }
    return !out->failed;
}

bool python_string_matches(const struct python_layout *layout, uintptr_t string, const char *text,
                           bool whole, struct safe_reader *reader)
{
    struct python_characters characters = python_characters_of(layout, string, reader);
    size_t length = strlen(text);
    if (characters.count < length || (whole && characters.count != length))
        return false;
    uintptr_t tail = characters.address + (characters.count - length) * characters.width;
    for (size_t i = 0; i < length; i++) {
        if (safe_read_byte(reader, tail + i * characters.width) != (uint8_t)text[i])
            return false;
    }
    return true;
}

bool python_has_type(uintptr_t object, const char *name, struct safe_reader *reader)
{
    uintptr_t type = safe_read_word(reader, object + PYTHON_OBJECT_TYPE);
    uintptr_t type_name = safe_read_word(reader, type + PYTHON_TYPE_NAME);
    for (size_t i = 0; safe_read_byte(reader, type_name + i) == (uint8_t)name[i]; i++) {
        if (!name[i])
            return true;
    }
    return false;
}

/* After a header and a table of indices come entries of a hash, a key and a value. */
static struct python_items items_before_3_11(uintptr_t keys, struct safe_reader *reader)
{
    struct {
        uintptr_t references, slots, lookup, usable, entries;
    } header;
    safe_read(reader, keys, &header, sizeof(header));
    size_t index_size = header.slots <= UINT8_MAX ? 1 : header.slots <= UINT16_MAX ? 2 : 4;
    return (struct python_items){keys + sizeof(header) + header.slots * index_size + WORD,
                                 header.entries, 3 * WORD};
}

/* Entries leave out the hash while all keys are strings. */
static struct python_items items_from_3_11(uintptr_t keys, struct safe_reader *reader)
{
    struct {
        uintptr_t references;
        uint8_t log2_slots, log2_index_bytes, has_only_strings;
        uintptr_t usable, entries;
    } header;
    safe_read(reader, keys, &header, sizeof(header));
    uintptr_t entries = keys + sizeof(header) + ((size_t)1 << header.log2_index_bytes % 32);
    size_t hash_size = header.has_only_strings ? 0 : WORD;
    return (struct python_items){entries + hash_size, header.entries, hash_size + 2 * WORD};
}

struct python_items python_items_of(const struct python_layout *layout, uintptr_t dictionary,
                                    struct safe_reader *reader)
{
    if (!python_has_type(dictionary, "dict", reader))
        return (struct python_items){0};
    uintptr_t keys = safe_read_word(reader, dictionary + PYTHON_DICT_KEYS);
    struct python_items items =
        layout->minor < 11 ? items_before_3_11(keys, reader) : items_from_3_11(keys, reader);
    return items.count <= MAX_ITEMS ? items : (struct python_items){0};
}

uintptr_t python_first_argument(const struct python_layout *layout, uintptr_t frame,
                                struct safe_reader *reader)
{
    return safe_read_word(reader, frame + layout->frame_locals) & ~(uintptr_t)PYTHON_REFERENCE_TAGS;
}

uintptr_t python_attribute(const struct python_layout *layout, uintptr_t object, const char *name,
                           struct safe_reader *reader)
{
    uintptr_t type = safe_read_word(reader, object + PYTHON_OBJECT_TYPE);
    bool is_managed = layout->minor >= 11;
    uintptr_t dictionary = safe_read_word(
        reader, is_managed ? object - PYTHON_MANAGED_DICT_BEFORE
                           : object + safe_read_word(reader, type + PYTHON_TYPE_DICT_OFFSET));
    struct python_items items = python_items_of(layout, dictionary, reader);
    uintptr_t apart = items.count ? safe_read_word(reader, dictionary + PYTHON_DICT_VALUES) : 0;
    for (size_t i = 0; i < items.count && !(apart && is_managed); i++) {
        uintptr_t item = items.address + i * items.stride, key = safe_read_word(reader, item);
        if (python_has_type(key, "str", reader) &&
            python_string_matches(layout, key, name, true, reader))
            return safe_read_word(reader, apart ? apart + i * WORD : item + WORD);
    }
    return 0;
}

/* Decodes the three formats of a code object's line table. */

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
                        struct safe_reader *reader)
{
    static int64_t (*const decoders[])(struct line_table *, int64_t, int64_t) = {
        [PYTHON_LINES_LNOTAB] = line_from_lnotab,
        [PYTHON_LINES_RANGES] = line_from_ranges,
        [PYTHON_LINES_LOCATIONS] = line_from_locations,
    };
    uintptr_t bytes = safe_read_word(reader, code + layout->code_lines);
    size_t size = safe_read_word(reader, bytes + PYTHON_OBJECT_SIZE);
    CLEANUP(buffer_deinit) struct buffer copy = {0};
    const uint8_t *data = (const uint8_t *)(bytes + PYTHON_BYTES_DATA);
    if (reader) {
        if (size > MAX_LINE_TABLE || !buffer_reserve(&copy, size + 1) ||
            !safe_copy(reader, (uintptr_t)data, copy.data, size))
            return NO_LINE;
        data = copy.data;
    }
    struct line_table table = {data, data + size};
    int64_t line = safe_read_int(reader, code + layout->code_first_line);
    if (offset >= 0)
        line = decoders[layout->line_format](&table, line, offset);
    return line > 0 ? (uint32_t)line : NO_LINE;
}
