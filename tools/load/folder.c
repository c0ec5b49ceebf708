#include "load/folder.h"

#include "analyze/common/names.h"
#include "support/words.h"
#include "trace/reader.h"

#include <dirent.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

bool is_folder(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

const char *folder_of(const char *path, struct arena *arena)
{
    return words_format(arena, "%.*s", (int)(basename(path) - path), path);
}

const char *name_stem(const char *path, struct arena *arena)
{
    const char *name = basename(path);
    return words_format(arena, "%.*s", (int)strcspn(name, ".%"), name);
}

static int compare_paths(const void *left, const void *right)
{
    return strverscmp(*(const char *const *)left, *(const char *const *)right);
}

static bool is_regular(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

static bool list_entries(trace_strings *entries, const char *folder, const char *prefix,
                         struct arena *arena)
{
    DIR *listing = opendir(*folder ? folder : ".");
    if (!listing)
        return false;
    const char *slash = *folder && folder[strlen(folder) - 1] != '/' ? "/" : "";
    for (const struct dirent *entry; (entry = readdir(listing));) {
        /* To the reader, a bare - is standard input. */
        const char *lead = !*folder && strcmp(entry->d_name, "-") == 0 ? "./" : slash;
        if (entry->d_type != DT_DIR && name_starts_with(entry->d_name, prefix))
            (void)array_append(arena, entries,
                               words_format(arena, "%s%s%s", folder, lead, entry->d_name));
    }
    closedir(listing);
    return true;
}

static void sort_from(trace_strings *paths, size_t first)
{
    if (paths->count > first)
        qsort(paths->items + first, paths->count - first, sizeof(*paths->items), compare_paths);
}

bool folder_list(trace_strings *paths, const char *folder, const char *prefix, struct arena *arena)
{
    trace_strings entries = {0};
    if (!list_entries(&entries, folder, prefix, arena))
        return false;
    size_t first = paths->count;
    array_for_each(path, &entries) {
        if (is_regular(*path))
            (void)array_append(arena, paths, *path);
    }
    sort_from(paths, first);
    return true;
}

static bool is_named_as_trace(const char *path, const char *prefix)
{
    return name_starts_with(basename(path), prefix) || strstr(basename(path), ".zst");
}

bool folder_find_traces(trace_strings *paths, const char *folder, const char *prefix,
                        size_t max_sniffed, struct arena *arena)
{
    trace_strings entries = {0};
    if (!list_entries(&entries, folder, "", arena))
        return false;
    size_t first = paths->count, others = 0;
    array_for_each(path, &entries)
        others += !is_named_as_trace(*path, prefix);
    array_for_each(path, &entries) {
        if (is_named_as_trace(*path, prefix) ? is_regular(*path)
                                             : others <= max_sniffed && trace_may_be_at(*path))
            (void)array_append(arena, paths, *path);
    }
    sort_from(paths, first);
    return true;
}

trace_strings list_variants(const char *path, struct arena *arena)
{
    static const char *const marks[] = {"rank", "pid"};
    const char *name = basename(path), *ending = strrchr(name, '.');
    int length = (int)(ending ? (size_t)(ending - name) : strlen(name));
    trace_strings paths = {0};
    for (size_t i = 0; i < COUNT_OF(marks); i++)
        folder_list(&paths, folder_of(path, arena),
                    words_format(arena, "%.*s.%s", length, name, marks[i]), arena);
    return paths;
}
