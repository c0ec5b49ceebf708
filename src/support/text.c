#include "support/text.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

size_t text_decode_utf8(const char *text, uint32_t *character)
{
    static const uint32_t smallest[] = {[2] = 0x80, [3] = 0x800, [4] = 0x10000};
    const uint8_t *bytes = (const uint8_t *)text;
    if (bytes[0] < 0x80) {
        *character = bytes[0];
        return 1;
    }
    if (bytes[0] < 0xc0 || bytes[0] > 0xf4)
        return 0;
    size_t length = 2 + (size_t)(bytes[0] >= 0xe0) + (size_t)(bytes[0] >= 0xf0);
    uint32_t value = bytes[0] & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        value = value << 6 | (bytes[i] & 0x3fU);
    }
    if (value < smallest[length] || value > 0x10ffff || (value >= 0xd800 && value <= 0xdfff))
        return 0;
    *character = value;
    return length;
}

size_t text_encode_character(char bytes[MAX_CHARACTER_BYTES], uint32_t character)
{
    static const uint8_t leads[] = {0, 0xc0, 0xe0, 0xf0};
    size_t extra = (size_t)(character >= 0x80) + (character >= 0x800) + (character >= 0x10000);
    if (character >= 0xdc80 && character <= 0xdcff)
        extra = 0; /* the low byte is the one that was escaped */
    for (size_t i = extra; i > 0; i--, character >>= 6)
        bytes[i] = (char)(0x80 | (character & 0x3f));
    bytes[0] = (char)(leads[extra] | character);
    return extra + 1;
}

void text_append_character(struct buffer *out, uint32_t character)
{
    char bytes[MAX_CHARACTER_BYTES];
    buffer_append(out, bytes, text_encode_character(bytes, character));
}

/* The unit of UTF-16 in "\uXXXX", or 0. */
static uint32_t read_unit(const char *text)
{
    char digits[sizeof("XXXX")] = {0};
    if (text[0] != '\\' || text[1] != 'u' || strspn(text + 2, "0123456789abcdefABCDEF") < 4)
        return 0;
    return (uint32_t)strtoul(memcpy(digits, text + 2, 4), NULL, 16);
}

static const char *read_escape(struct buffer *out, const char *text)
{
    static const char letters[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t";
    const size_t unit_length = strlen("\\uXXXX");
    const char *letter = text[1] ? strchr(letters, text[1]) : NULL;
    if (letter) {
        buffer_append(out, &meanings[letter - letters], 1);
        return text + 2;
    }
    uint32_t high = read_unit(text), low = high ? read_unit(text + unit_length) : 0;
    bool is_pair = (high & 0xfc00) == 0xd800 && (low & 0xfc00) == 0xdc00;
    if (!high)
        return NULL;
    text_append_character(out, is_pair ? 0x10000 + ((high & 0x3ff) << 10 | (low & 0x3ff)) : high);
    return text + (is_pair ? 2 : 1) * unit_length;
}

const char *text_read_json_string(struct buffer *out, const char *text)
{
    if (*text++ != '"')
        return NULL;
    while (text) {
        size_t plain = strcspn(text, "\"\\");
        buffer_append(out, text, plain);
        text += plain;
        if (*text != '\\')
            return *text ? text + 1 : NULL;
        text = read_escape(out, text);
    }
    return NULL;
}

static bool is_printable(uint32_t character)
{
    static const struct {
        uint32_t first, last;
    } hidden[] = {
        {0x00, 0x1f},     {0x7f, 0x9f},     {0x061c, 0x061c},
        {0x200e, 0x200f}, {0x2028, 0x202e}, {0x2066, 0x2069},
    };
    for (size_t i = 0; i < COUNT_OF(hidden); i++) {
        if (character >= hidden[i].first && character <= hidden[i].last)
            return false;
    }
    return true;
}

void text_append_printable(struct buffer *out, const char *text)
{
    while (text && *text) {
        uint32_t character;
        size_t length = text_decode_utf8(text, &character);
        if (length && is_printable(character)) {
            buffer_append(out, text, length);
            text += length;
        } else {
            buffer_printf(out, "\\x%02x", (uint8_t)*text++);
        }
    }
}

enum {
    LONGEST_WORD = 40
};

static bool same_letter(char a, char b)
{
    return tolower((unsigned char)a) == tolower((unsigned char)b);
}

/* Insertions, deletions, changes and swaps of neighbours, each counted as one. */
static size_t edit_distance(const char *a, const char *b)
{
    size_t a_length = strlen(a), b_length = strlen(b);
    if (a_length > LONGEST_WORD || b_length > LONGEST_WORD)
        return SIZE_MAX;
    size_t cost[LONGEST_WORD + 1][LONGEST_WORD + 1] = {0};
    for (size_t i = 0; i <= a_length; i++) {
        for (size_t j = 0; j <= b_length; j++) {
            if (!i || !j) {
                cost[i][j] = i + j;
                continue;
            }
            cost[i][j] = MIN(MIN(cost[i - 1][j], cost[i][j - 1]) + 1,
                             cost[i - 1][j - 1] + !same_letter(a[i - 1], b[j - 1]));
            if (i > 1 && j > 1 && same_letter(a[i - 1], b[j - 2]) &&
                same_letter(a[i - 2], b[j - 1]))
                cost[i][j] = MIN(cost[i][j], cost[i - 2][j - 2] + 1);
        }
    }
    return cost[a_length][b_length];
}

const char *text_closest(const char *word, const char *const *candidates, size_t count)
{
    const char *closest = NULL;
    size_t best = 2 + MIN(strlen(word) / 5, 2);
    for (size_t i = 0; i < count; i++) {
        size_t distance = edit_distance(word, candidates[i]);
        if (distance < best) {
            best = distance;
            closest = candidates[i];
        }
    }
    return closest;
}
