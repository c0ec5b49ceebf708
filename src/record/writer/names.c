#include "record/writer/names.h"

#include "support/buffer.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#define SUFFIX ".zst"

bool path_format(struct path *path, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(path->text, sizeof(path->text), format, arguments);
    va_end(arguments);
    if (length >= 0 && (size_t)length < sizeof(path->text))
        return true;
    errno = ENAMETOOLONG;
    return false;
}

/* A % before anything else stands for itself. */
static void expand(struct buffer *out, const char *pattern, const struct trace_process *process)
{
    for (const char *at = pattern; *at; at++) {
        bool escape = at[0] == '%' && at[1] && strchr("phr%", at[1]);
        at += escape;
        if (escape && *at == 'p')
            buffer_printf(out, "%u", process->pid);
        else if (escape && *at == 'h')
            buffer_printf(out, "%s", process->host ? process->host : "");
        else if (escape && *at == 'r')
            buffer_printf(out, "%u", process->rank);
        else
            buffer_append(out, at, 1);
    }
}

static bool name_in_folder(struct names *names, const char *folder,
                           const struct trace_process *process)
{
    const char *slash = folder[strlen(folder) - 1] == '/' ? "" : "/";
    if (!path_format(&names->stem, "%s%strace", folder, slash))
        return false;
    if (process->ranked)
        return path_format(&names->wanted, "%s.rank%u" SUFFIX, names->stem.text, process->rank);
    return path_format(&names->wanted, "%s" SUFFIX, names->stem.text);
}

static bool name_file(struct names *names, const char *file)
{
    size_t length = strlen(file), suffix_length = strlen(SUFFIX);
    if (length < suffix_length || strcmp(file + length - suffix_length, SUFFIX) != 0)
        names->suffix = "";
    names->chosen = true;
    return path_format(&names->wanted, "%s", file) &&
           path_format(&names->stem, "%.*s", (int)(length - strlen(names->suffix)), file);
}

bool names_init(struct names *names, const char *pattern, const struct trace_process *process)
{
    *names = (struct names){.suffix = SUFFIX, .pid = process->pid};
    pattern = pattern ? pattern : "";
    CLEANUP(buffer_deinit) struct buffer expanded = {0};
    if (*pattern != '/' && process->directory)
        buffer_printf(&expanded, "%s/", strcmp(process->directory, "/") ? process->directory : "");
    if (*pattern == '/' || process->directory)
        expand(&expanded, pattern, process);
    const char *path = buffer_text(&expanded);
    if (!*path) {
        errno = ENOENT;
        return false;
    }
    struct stat status;
    bool is_folder =
        path[strlen(path) - 1] == '/' || (stat(path, &status) == 0 && S_ISDIR(status.st_mode));
    return is_folder ? name_in_folder(names, path, process) : name_file(names, path);
}

bool names_candidate(const struct names *names, unsigned attempt, struct path *path)
{
    if (attempt == 0)
        return path_format(path, "%s", names->wanted.text);
    if (attempt == 1)
        return path_format(path, "%s.pid%u%s", names->stem.text, names->pid, names->suffix);
    return path_format(path, "%s.pid%u-%u%s", names->stem.text, names->pid, attempt, names->suffix);
}
