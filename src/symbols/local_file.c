#include "symbols/local_file.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    LARGEST_SOURCE = 16 << 20,
    LONGEST_LINE = 400,
};

int local_file_open(const char *path)
{
    struct stat status;
    if (!path || stat(path, &status) != 0 || !S_ISREG(status.st_mode) || !status.st_size)
        return -1;
    return open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
}

bool local_file_changed_since(int descriptor, uint64_t unix_ns)
{
    struct stat status;
    if (fstat(descriptor, &status) != 0)
        return true;
    uint64_t changed_ns = (uint64_t)status.st_mtim.tv_sec * NS_PER_SECOND;
    return changed_ns + (uint64_t)status.st_mtim.tv_nsec > unix_ns;
}

static const char *read_line(FILE *file, uint32_t line, struct arena *arena)
{
    int character = 0;
    for (size_t read = 0; line > 1 && character != EOF && read < LARGEST_SOURCE; read++) {
        character = getc_unlocked(file);
        line -= character == '\n';
    }
    char text[LONGEST_LINE];
    if (line != 1 || !fgets(text, sizeof(text), file))
        return NULL;
    text[strcspn(text, "\r\n")] = '\0';
    return arena_strdup(arena, text + strspn(text, " \t"));
}

const char *local_file_line(const char *path, uint32_t line, uint64_t unix_ns, struct arena *arena)
{
    int descriptor = local_file_open(path);
    if (descriptor < 0)
        return NULL;
    FILE *file = local_file_changed_since(descriptor, unix_ns) ? NULL : fdopen(descriptor, "r");
    if (!file) {
        close(descriptor);
        return NULL;
    }
    const char *text = read_line(file, line, arena);
    fclose(file);
    return text;
}
