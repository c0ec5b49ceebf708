#include "cli/output.h"

#include "cli/command.h"

#include "trace/reader.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* A slip such as `--html trace.zst` must not destroy the only record of a rare fault. */
static bool is_trace(const char *path)
{
    struct trace_refusal refusal;
    CLEANUP(trace_reader_cleanup) struct trace_reader *reader = trace_reader_open(path, &refusal);
    return reader || refusal.cause == TRACE_TOO_NEW || refusal.cause == TRACE_DAMAGED;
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

bool output_open(struct output *output, const char *path)
{
    *output = (struct output){0};
    if (!path || strcmp(path, "-") == 0) {
        output->file = stdout;
        return true;
    }
    struct stat status;
    bool exists = stat(path, &status) == 0;
    bool regular = !exists || S_ISREG(status.st_mode);
    if (exists && regular && is_trace(path)) {
        fail("%s is a trace, so it was not overwritten", path);
        return false;
    }
    output->path = exists && regular ? realpath(path, NULL) : strdup(path);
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
