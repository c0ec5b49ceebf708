/* Reads Python's strings, dictionaries and code objects. Thread-safe; see safe_read.h for the last
 * argument. */
#ifndef GTRACE_RECORD_STACK_PYTHON_OBJECT_H
#define GTRACE_RECORD_STACK_PYTHON_OBJECT_H

#include "record/stack/python/layout.h"
#include "record/stack/safe_read.h"
#include "support/buffer.h"

struct python_characters {
    uintptr_t address;
    size_t count;
    size_t width; /* 1, 2 or 4 bytes */
};

static inline struct python_characters python_characters_of(const struct python_layout *layout,
                                                            uintptr_t string,
                                                            struct safe_reader *reader)
{
    enum {
        WIDTH_SHIFT = 2,
        WIDTH_MASK = 7,
        COMPACT = 1 << 5,
        ASCII = 1 << 6,
    };
    uint8_t state = safe_read_byte(reader, string + PYTHON_STRING_STATE);
    struct python_characters characters = {.count =
                                               safe_read_word(reader, string + PYTHON_OBJECT_SIZE),
                                           .width = state >> WIDTH_SHIFT & WIDTH_MASK};
    if (!(state & COMPACT))
        characters.address = safe_read_word(reader, string + layout->string_data);
    else
        characters.address = string + (state & ASCII ? layout->ascii_data : layout->string_data);
    return characters;
}

/*
 * Appends up to `limit` characters as UTF-8. Bytes of a file name that Python could not decode
 * come back as they were. False if this is no string.
 */
bool python_append_string(struct buffer *out, const struct python_layout *layout, uintptr_t string,
                          size_t limit, struct safe_reader *reader);

/* Whether the string ends with the ASCII text, or with `whole`, equals it. */
bool python_string_matches(const struct python_layout *layout, uintptr_t string, const char *text,
                           bool whole, struct safe_reader *reader);

/* Whether the object's type has exactly this name. */
bool python_has_type(uintptr_t object, const char *name, struct safe_reader *reader);

/* Where a dictionary's items lie. Each is a key followed by its value, and either may be 0. */
struct python_items {
    uintptr_t address;
    size_t count;
    size_t stride;
};

/* For a dictionary that shares no keys, such as a module's. None if it is something else. */
struct python_items python_items_of(const struct python_layout *layout, uintptr_t dictionary,
                                    struct safe_reader *reader);

/* That of a running function, unless a closure shares it. */
uintptr_t python_first_argument(const struct python_layout *layout, uintptr_t frame,
                                struct safe_reader *reader);

/* An instance's own attribute, or 0. From 3.11 it must have over 30, or they are kept another way.
 */
uintptr_t python_attribute(const struct python_layout *layout, uintptr_t object, const char *name,
                           struct safe_reader *reader);

/* The line of the instruction at this byte offset in a code object, or 0 if it has none. */
uint32_t python_line_at(const struct python_layout *layout, uintptr_t code, int64_t offset,
                        struct safe_reader *reader);

#endif
