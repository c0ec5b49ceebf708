#include "analyze/common/words.h"

#include "analyze/common/names.h"
#include "support/units.h"
#include "trace/lookup.h"

#include <inttypes.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

const char *words_format(struct arena *arena, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    char *text = length < 0 ? NULL : arena_alloc(arena, (size_t)length + 1, 1);
    if (!text)
        return "";
    va_start(arguments, format);
    vsnprintf(text, (size_t)length + 1, format, arguments);
    va_end(arguments);
    return text;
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

const char *words_work(struct arena *arena, const struct trace_dictionary *dictionary,
                       const struct trace_signature *signature)
{
    static const char *const kinds[] = {
        [GTRACE_KIND_LAUNCH] = "a kernel",
        [GTRACE_KIND_GRAPH_LAUNCH] = "a graph replay",
        [GTRACE_KIND_COPY] = "a copy",
        [GTRACE_KIND_MEMSET] = "a memset",
        [GTRACE_KIND_PREFETCH] = "a prefetch",
        [GTRACE_KIND_WRITE_VALUE] = "a write of a value",
        [GTRACE_KIND_WAIT_VALUE] = "a wait for a value",
        [GTRACE_KIND_HOST_FUNCTION] = "a host function",
        [GTRACE_KIND_WAIT_EVENT] = "a wait for an event",
    };
    struct name kernel = name_bare(trace_kernel(dictionary, signature->kernel)->name);
    if (kernel.text[0])
        return words_format(arena, "%s", kernel.text);
    if (signature->kind < COUNT_OF(kinds) && kinds[signature->kind])
        return kinds[signature->kind];
    return signature->call ? signature->call : "an operation";
}

const char *words_thread(struct arena *arena, const struct trace_dictionary *dictionary,
                         uint32_t id)
{
    const struct trace_thread *thread = trace_thread(dictionary, id);
    if (!thread->tid)
        return "an unknown thread";
    if (!thread->name || !*thread->name)
        return words_format(arena, "thread %" PRIu32, thread->tid);
    return words_format(arena, "thread %" PRIu32 " \"%s\"", thread->tid, thread->name);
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
