#include "support/parse.h"

#include "support/compiler.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define SPACES " \t\r\n"

struct unit {
    const char *names; /* with spaces between */
    uint64_t scale;
};

static bool is_digit(char character)
{
    return character >= '0' && character <= '9';
}

static const char *skip_spaces(const char *text)
{
    return text + strspn(text, SPACES);
}

bool parse_is_blank(const char *text)
{
    return !*skip_spaces(text);
}

static bool is_among(const char *word, size_t length, const char *names)
{
    while (*names) {
        size_t name_length = strcspn(names, " ");
        if (name_length == length && strncasecmp(word, names, length) == 0)
            return true;
        names = skip_spaces(names + name_length);
    }
    return false;
}

static bool is_one_of(const char *text, const char *names)
{
    text = skip_spaces(text);
    size_t length = strcspn(text, SPACES);
    return parse_is_blank(text + length) && is_among(text, length, names);
}

struct decimal {
    uint64_t digits;
    uint64_t divisor;
    bool has_point;
};

/* By hand, because strtod follows the application's locale. Gives what follows, or NULL. */
static const char *read_decimal(const char *text, struct decimal *number)
{
    *number = (struct decimal){.divisor = 1};
    bool any = false;
    for (; is_digit(*text) || (*text == '.' && !number->has_point); text++) {
        if (*text == '.') {
            number->has_point = true;
            continue;
        }
        if (__builtin_mul_overflow(number->digits, 10, &number->digits) ||
            __builtin_add_overflow(number->digits, (uint64_t)(*text - '0'), &number->digits) ||
            __builtin_mul_overflow(number->divisor, number->has_point ? 10 : 1, &number->divisor))
            return NULL;
        any = true;
    }
    return any ? text : NULL;
}

/* Adds a number and its unit to the sum. A bare_scale of 0 demands a unit. Gives what follows. */
static const char *add_term(const char *text, const struct unit *units, uint64_t bare_scale,
                            uint64_t *sum)
{
    struct decimal number;
    text = read_decimal(skip_spaces(text), &number);
    if (!text)
        return NULL;
    text = skip_spaces(text);
    size_t length = strcspn(text, SPACES "0123456789.");
    uint64_t scale = *text ? 0 : bare_scale;
    for (; units && units->names; units++) {
        if (is_among(text, length, units->names))
            scale = units->scale;
    }
    __uint128_t value = *sum + (__uint128_t)number.digits * scale / number.divisor;
    if (!scale || value > INT64_MAX || (number.has_point && scale == 1))
        return NULL;
    *sum = (uint64_t)value;
    return skip_spaces(text + length);
}

static bool parse_scaled(const char *text, const struct unit *units, uint64_t *result)
{
    uint64_t value = 0;
    text = add_term(text, units, 1, &value);
    if (!text || *text)
        return false;
    *result = value;
    return true;
}

bool parse_number(const char *text, uint64_t *count)
{
    return parse_scaled(text, NULL, count);
}

static bool is_on_word(const char *text)
{
    return is_one_of(text, "1 on yes true");
}

static bool is_off_word(const char *text)
{
    return is_one_of(text, "0 off no false none never");
}

bool parse_switch(const char *text, bool *is_on)
{
    if (!is_on_word(text) && !is_off_word(text))
        return false;
    *is_on = is_on_word(text);
    return true;
}

bool parse_choice(const char *text, const char *const *choices, uint64_t *index)
{
    const char *plain = is_on_word(text) ? "on" : is_off_word(text) ? "off" : text;
    for (size_t i = 0; choices[i]; i++) {
        if (is_one_of(text, choices[i]) || is_one_of(plain, choices[i])) {
            *index = i;
            return true;
        }
    }
    return false;
}

bool parse_address(const char *text, uint64_t *address)
{
    text = skip_spaces(text);
    if (strncasecmp(text, "0x", 2) == 0)
        text += 2;
    size_t length = strspn(text, "0123456789abcdefABCDEF");
    if (!length || !parse_is_blank(text + length) || length - strspn(text, "0") > 16)
        return false;
    *address = strtoull(text, NULL, 16);
    return true;
}

bool parse_size(const char *text, uint64_t *bytes)
{
    static const struct unit units[] = {
        {"B byte bytes", 1},         {"K KB Ki KiB", 1ULL << 10}, {"M MB Mi MiB", 1ULL << 20},
        {"G GB Gi GiB", 1ULL << 30}, {"T TB Ti TiB", 1ULL << 40}, {NULL, 0},
    };
    return parse_scaled(text, units, bytes);
}

bool parse_seconds(const char *text, uint64_t *nanoseconds)
{
    static const struct unit units[] = {
        {"ns nsec nanosecond nanoseconds", 1},
        {"us \u00b5s \u03bcs usec microsecond microseconds", 1000},
        {"ms msec millisecond milliseconds", NS_PER_MS},
        {"s sec secs second seconds", NS_PER_SECOND},
        {"m min mins minute minutes", 60 * NS_PER_SECOND},
        {"h hr hrs hour hours", 3600 * NS_PER_SECOND},
        {"d day days", 86400 * NS_PER_SECOND},
        {NULL, 0},
    };
    uint64_t sum = 0;
    text = add_term(text, units, NS_PER_SECOND, &sum);
    /* "1h30" may mean minutes or seconds, so later terms need their units. */
    while (text && *text)
        text = add_term(text, units, 0, &sum);
    if (text)
        *nanoseconds = sum;
    return text;
}

static bool parse_off(const char *text, uint64_t *value)
{
    if (!is_off_word(text))
        return false;
    *value = 0;
    return true;
}

bool parse_number_or_off(const char *text, uint64_t *count)
{
    return parse_off(text, count) || parse_number(text, count);
}

bool parse_size_or_off(const char *text, uint64_t *bytes)
{
    return parse_off(text, bytes) || parse_size(text, bytes);
}

bool parse_seconds_or_off(const char *text, uint64_t *nanoseconds)
{
    return parse_off(text, nanoseconds) || parse_seconds(text, nanoseconds);
}
