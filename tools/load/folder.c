#include "load/folder.h"

#include "analyze/common/words.h"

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

bool folder_list(trace_strings *paths, const char *folder, const char *prefix, bool any_zst,
                 struct arena *arena)
{
    DIR *listing = opendir(*folder ? folder : ".");
    if (!listing)
        return false;
    const char *slash = *folder && folder[strlen(folder) - 1] != '/' ? "/" : "";
    size_t first = paths->count;
    for (const struct dirent *entry; (entry = readdir(listing));) {
        const char *name = entry->d_name;
        if (strncmp(name, prefix, strlen(prefix)) != 0 && !(any_zst && strstr(name, ".zst")))
            continue;
        const char *path = words_format(arena, "%s%s%s", folder, slash, name);
        struct stat status;
        if (stat(path, &status) == 0 && S_ISREG(status.st_mode))
            (void)array_append(arena, paths, path);
    }
    closedir(listing);
    if (paths->count > first)
        qsort(paths->items + first, paths->count - first, sizeof(*paths->items), compare_paths);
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
                    words_format(arena, "%.*s.%s", length, name, marks[i]), false, arena);
    return paths;
}
