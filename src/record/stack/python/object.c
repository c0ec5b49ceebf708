#include "record/stack/python/object.h"

enum {
    MAX_ITEMS = 1 << 17,
    WORD = sizeof(uintptr_t),
};

static void append_utf8(struct buffer *out, uint32_t character)
{
    static const uint8_t leads[] = {0, 0xc0, 0xe0, 0xf0};
    size_t extra = (size_t)(character >= 0x80) + (character >= 0x800) + (character >= 0x10000);
    if (character >= 0xdc80 && character <= 0xdcff)
        extra = 0; /* the low byte is the one that was escaped */
    uint8_t bytes[4];
    for (size_t i = extra; i > 0; i--, character >>= 6)
        bytes[i] = 0x80 | (character & 0x3f);
    bytes[0] = (uint8_t)(leads[extra] | character);
    buffer_append(out, bytes, extra + 1);
}

static bool append_if_ascii(struct buffer *out, uintptr_t address, size_t count, struct peek *peek)
{
    uint8_t *room = buffer_reserve(out, count);
    if (!room || !peek_bytes(peek, address, room, count))
        return false;
    uint8_t bits = 0;
    for (size_t i = 0; i < count; i++)
        bits |= room[i];
    if (bits < 0x80)
        out->size += count;
    return bits < 0x80;
}

bool python_append_string(struct buffer *out, const struct python_layout *layout, uintptr_t string,
                          size_t limit, struct peek *peek)
{
    struct python_characters characters = python_characters_of(layout, string, peek);
    size_t width = characters.width;
    size_t count = characters.count < limit ? characters.count : limit;
    if (width != 1 && width != 2 && width != 4)
        return false;
    if (width == 1 && append_if_ascii(out, characters.address, count, peek))
        return true;
    for (size_t i = 0; i < count; i++) {
        uint32_t character = 0;
        if (!peek_bytes(peek, characters.address + i * width, &character, width))
            return false;
        append_utf8(out, character);
    }
    return !out->failed;
}

bool python_string_matches(const struct python_layout *layout, uintptr_t string, const char *text,
                           bool whole, struct peek *peek)
{
    struct python_characters characters = python_characters_of(layout, string, peek);
    size_t length = strlen(text);
    if (characters.count < length || (whole && characters.count != length))
        return false;
    uintptr_t tail = characters.address + (characters.count - length) * characters.width;
    for (size_t i = 0; i < length; i++) {
        if (peek_byte(peek, tail + i * characters.width) != (uint8_t)text[i])
            return false;
    }
    return true;
}

bool python_has_type(uintptr_t object, const char *name, struct peek *peek)
{
    uintptr_t type = peek_word(peek, object + PYTHON_OBJECT_TYPE);
    uintptr_t type_name = peek_word(peek, type + PYTHON_TYPE_NAME);
    for (size_t i = 0; peek_byte(peek, type_name + i) == (uint8_t)name[i]; i++) {
        if (!name[i])
            return true;
    }
    return false;
}

/* After a header and a table of indices come entries of a hash, a key and a value. */
static struct python_items items_before_3_11(uintptr_t keys, struct peek *peek)
{
    struct {
        uintptr_t references, slots, lookup, usable, entries;
    } header;
    peek_bytes(peek, keys, &header, sizeof(header));
    size_t index_size = header.slots <= UINT8_MAX ? 1 : header.slots <= UINT16_MAX ? 2 : 4;
    return (struct python_items){keys + sizeof(header) + header.slots * index_size + WORD,
                                 header.entries, 3 * WORD};
}

/* Entries leave out the hash while all keys are strings. */
static struct python_items items_from_3_11(uintptr_t keys, struct peek *peek)
{
    struct {
        uintptr_t references;
        uint8_t log2_slots, log2_index_bytes, has_only_strings;
        uintptr_t usable, entries;
    } header;
    peek_bytes(peek, keys, &header, sizeof(header));
    uintptr_t entries = keys + sizeof(header) + ((size_t)1 << header.log2_index_bytes % 32);
    size_t hash_size = header.has_only_strings ? 0 : WORD;
    return (struct python_items){entries + hash_size, header.entries, hash_size + 2 * WORD};
}

struct python_items python_items_of(const struct python_layout *layout, uintptr_t dictionary,
                                    struct peek *peek)
{
    if (!python_has_type(dictionary, "dict", peek))
        return (struct python_items){0};
    uintptr_t keys = peek_word(peek, dictionary + PYTHON_DICT_KEYS);
    struct python_items items =
        layout->minor < 11 ? items_before_3_11(keys, peek) : items_from_3_11(keys, peek);
    return items.count <= MAX_ITEMS ? items : (struct python_items){0};
}
