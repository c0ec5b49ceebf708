#include "support/words.h"

#include "support/units.h"

#include <inttypes.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

const char *words_format(struct arena *arena, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const char *text = arena_vprintf(arena, format, arguments);
    va_end(arguments);
    return text ? text : "";
}

const char *words_count(struct arena *arena, uint64_t count)
{
    return words_format(arena, "%s", format_count(count).text);
}

const char *words_bytes(struct arena *arena, uint64_t bytes)
{
    return words_format(arena, "%s", format_bytes(bytes).text);
}

const char *words_duration(struct arena *arena, uint64_t ns)
{
    return words_format(arena, "%s", format_duration(ns).text);
}

const char *words_signal(struct arena *arena, uint32_t signal)
{
    static const char *const names[] = {
        [SIGABRT] = "SIGABRT", [SIGSEGV] = "SIGSEGV", [SIGBUS] = "SIGBUS",
        [SIGILL] = "SIGILL",   [SIGFPE] = "SIGFPE",   [SIGTRAP] = "SIGTRAP",
        [SIGTERM] = "SIGTERM", [SIGKILL] = "SIGKILL", [SIGINT] = "SIGINT",
    };
    if (signal < COUNT_OF(names) && names[signal])
        return names[signal];
    return words_format(arena, "signal %" PRIu32, signal);
}

const char *words_index(struct arena *arena, const uint32_t index[3])
{
    if (!index[1] && !index[2])
        return words_format(arena, "%" PRIu32, index[0]);
    return words_format(arena, "(%" PRIu32 ", %" PRIu32 ", %" PRIu32 ")", index[0], index[1],
                        index[2]);
}

const char *words_ordinal(struct arena *arena, uint64_t number)
{
    static const char *const endings[] = {"th", "st", "nd", "rd"};
    size_t last = number % 100 / 10 == 1 ? 0 : number % 10;
    return words_format(arena, "%s%s", words_count(arena, number),
                        endings[last < COUNT_OF(endings) ? last : 0]);
}

const char *words_counted(struct arena *arena, uint64_t count, const char *one, const char *many)
{
    return words_format(arena, "%s %s", words_count(arena, count), count == 1 ? one : many);
}

const char *words_join(struct arena *arena, const char *list, const char *separator,
                       const char *item)
{
    return *list ? words_format(arena, "%s%s%s", list, separator, item) : item;
}

const char *words_capital(struct arena *arena, const char *text)
{
    if (*text < 'a' || *text > 'z')
        return text;
    return words_format(arena, "%c%s", *text - 'a' + 'A', text + 1);
}
