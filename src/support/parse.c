#include "support/parse.h"

#include "support/compiler.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

struct unit {
    const char *name;
    uint64_t scale;
};

static bool is_digit(char character)
{
    return character >= '0' && character <= '9';
}

/* By hand, because strtod follows the application's locale. */
static bool parse_scaled(const char *text, const struct unit *units, size_t unit_count,
                         uint64_t *result)
{
    uint64_t digits = 0, divisor = 1;
    bool any = false, fraction = false;
    for (text += strspn(text, " "); is_digit(*text) || (*text == '.' && !fraction); text++) {
        if (*text == '.') {
            fraction = true;
            continue;
        }
        if (__builtin_mul_overflow(digits, 10, &digits) ||
            __builtin_add_overflow(digits, (uint64_t)(*text - '0'), &digits) ||
            __builtin_mul_overflow(divisor, fraction ? 10 : 1, &divisor))
            return false;
        any = true;
    }
    text += strspn(text, " ");
    for (size_t i = 0; any && i < unit_count; i++) {
        if (strcasecmp(text, units[i].name) != 0)
            continue;
        __uint128_t value = (__uint128_t)digits * units[i].scale / divisor;
        if (value > INT64_MAX || (fraction && units[i].scale == 1))
            return false;
        *result = (uint64_t)value;
        return true;
    }
    return false;
}

bool parse_number(const char *text, uint64_t *count)
{
    static const struct unit none = {"", 1};
    return parse_scaled(text, &none, 1, count);
}

bool parse_switch(const char *text, bool *is_on)
{
    static const char *const words[] = {"0", "1", "off", "on", "no", "yes", "false", "true"};
    for (size_t i = 0; i < sizeof(words) / sizeof(*words); i++) {
        if (strcasecmp(text, words[i]) == 0) {
            *is_on = i % 2;
            return true;
        }
    }
    return false;
}

bool parse_address(const char *text, uint64_t *address)
{
    if (strncasecmp(text, "0x", 2) == 0)
        text += 2;
    size_t length = strspn(text, "0123456789abcdefABCDEF");
    if (!length || text[length] || length - strspn(text, "0") > 16)
        return false;
    *address = strtoull(text, NULL, 16);
    return true;
}

bool parse_size(const char *text, uint64_t *bytes)
{
    static const struct unit units[] = {
        {"", 1},
        {"B", 1},
        {"K", 1ULL << 10},
        {"KB", 1ULL << 10},
        {"KiB", 1ULL << 10},
        {"M", 1ULL << 20},
        {"MB", 1ULL << 20},
        {"MiB", 1ULL << 20},
        {"G", 1ULL << 30},
        {"GB", 1ULL << 30},
        {"GiB", 1ULL << 30},
        {"T", 1ULL << 40},
        {"TB", 1ULL << 40},
        {"TiB", 1ULL << 40},
    };
    return parse_scaled(text, units, COUNT_OF(units), bytes);
}

bool parse_seconds(const char *text, uint64_t *nanoseconds)
{
    static const struct unit units[] = {
        {"", NS_PER_SECOND},       {"ms", NS_PER_MS},           {"s", NS_PER_SECOND},
        {"m", 60 * NS_PER_SECOND}, {"h", 3600 * NS_PER_SECOND},
    };
    return parse_scaled(text, units, COUNT_OF(units), nanoseconds);
}
