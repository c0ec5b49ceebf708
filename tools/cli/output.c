#include "cli/output.h"

#include "cli/command.h"

#include "support/file.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    HEAD_SIZE = 16 * 1024
};

/* A file is of a kind if it is text, and has such a name or begins as gtrace's own output does. */
static const struct {
    const char *description;
    const char *name_pattern;
    const char *head_pattern;
} kinds[] = {
    [OUTPUT_PAGE] = {"an HTML page", "*.htm?(l)", "<!DOCTYPE html>*"},
    [OUTPUT_TABLES] = {"the text of gtrace top", "*.txt", "GPU time by *"},
    [OUTPUT_JSON] = {"the JSON of gtrace top", "*.json", "{\n  \"schema\": ?,\n  \"by\": *"},
    [OUTPUT_CSV] = {"a CSV table", "*.csv", "name,kind,symbol,*"},
    [OUTPUT_TIMELINE] = {"a timeline", "*.json", "{\"displayTimeUnit\":*"},
    [OUTPUT_FOLDED] = {"a file of folded stacks", "*.@(folded|txt)", NULL},
};

/* Folded stacks have no heading, but each line has frames with ; between them, and then a weight.
 */
static bool begins_with_stack(char *head)
{
    head[strcspn(head, "\n")] = '\0';
    const char *weight = strrchr(head, ' ');
    return weight && strchr(head, ';') && fnmatch(" +([0-9])", weight, FNM_EXTMATCH) == 0;
}

/* A slip such as `--html trace*` must not destroy a trace, a capsule or any file of the user's. */
static bool is_of_kind(const char *path, enum output_kind kind)
{
    CLEANUP(regular_file_close) struct regular_file file = regular_file_open(path);
    char head[HEAD_SIZE + 1] = "";
    size_t size = file.status.st_size < HEAD_SIZE ? (size_t)file.status.st_size : HEAD_SIZE;
    if (!regular_file_read(&file, 0, head, size) || strlen(head) < size)
        return false;
    if (!size || fnmatch(kinds[kind].name_pattern, path, FNM_EXTMATCH | FNM_CASEFOLD) == 0)
        return true;
    const char *pattern = kinds[kind].head_pattern;
    return pattern ? fnmatch(pattern, head, 0) == 0 : begins_with_stack(head);
}

static FILE *open_temporary(struct output *output)
{
    char *name;
    if (asprintf(&name, "%s.XXXXXX", output->path) < 0)
        return NULL;
    int descriptor = mkostemp(name, O_CLOEXEC);
    if (descriptor < 0) {
        free(name);
        return NULL;
    }
    output->temporary = name;
    return fdopen(descriptor, "w");
}

bool output_open(struct output *output, const char *path, enum output_kind kind)
{
    *output = (struct output){0};
    if (!path || strcmp(path, "-") == 0) {
        output->file = stdout;
        return true;
    }
    struct stat status;
    bool exists = stat(path, &status) == 0;
    bool regular = !exists || S_ISREG(status.st_mode);
    output->path = exists && regular ? realpath(path, NULL) : strdup(path);
    if (exists && regular && output->path && !is_of_kind(output->path, kind)) {
        fail("%s exists and is not %s, so it was not overwritten", path, kinds[kind].description);
        return false;
    }
    if (output->path)
        output->file = regular ? open_temporary(output) : fopen(path, "we");
    if (!output->file)
        fail("cannot write %s: %s", path, strerror(errno));
    return output->file != NULL;
}

bool output_finish(struct output *output)
{
    bool written = fflush(output->file) == 0 && !ferror(output->file);
    int error = errno;
    clearerr(output->file);
    if (output->path) {
        bool placed = fclose(output->file) == 0 && written &&
                      (!output->temporary || rename(output->temporary, output->path) == 0);
        error = written ? errno : error;
        written = placed;
        output->file = NULL;
    }
    if (!written) {
        fail("cannot write %s: %s", output->path ? output->path : "the output", strerror(error));
        return false;
    }
    free(output->temporary);
    output->temporary = NULL;
    return true;
}

void output_deinit(struct output *output)
{
    if (output->file && output->path)
        fclose(output->file);
    if (output->temporary)
        unlink(output->temporary);
    free(output->temporary);
    free(output->path);
    *output = (struct output){0};
}
