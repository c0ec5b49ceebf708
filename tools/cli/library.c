#include "cli/library.h"

#include "support/buffer.h"
#include "support/words.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

/* The way from the configured bindir to the configured libdir. */
static void append_configured_libdir(struct buffer *path)
{
    static const char from[] = GTRACE_BINDIR "/", to[] = GTRACE_LIBDIR "/";
    size_t shared = 0;
    for (size_t i = 0; from[i] && from[i] == to[i]; i++) {
        if (from[i] == '/')
            shared = i + 1;
    }
    for (size_t i = shared; from[i]; i++) {
        if (from[i] != '/' && from[i + 1] == '/')
            buffer_printf(path, "../");
    }
    buffer_printf(path, "%s", to + shared);
}

const char *library_find(struct arena *arena)
{
    char folder[PATH_MAX], found[PATH_MAX];
    if (!realpath("/proc/self/exe", folder))
        return NULL;
    *strrchr(folder, '/') = '\0';

    CLEANUP(buffer_deinit) struct buffer configured = {0};
    append_configured_libdir(&configured);
    const char *places[] = {".libs", buffer_text(&configured), "../lib", "../lib64", "../libexec",
                            "."};
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        const char *path = words_format(arena, "%s/%s/libgtrace.so", folder, places[i]);
        if (path && realpath(path, found))
            return arena_strdup(arena, found);
    }
    return NULL;
}
