#include "load/capsule.h"

#include "cli/command.h"
#include "load/folder.h"
#include "load/input.h"

#include "analyze/common/names.h"
#include "capsule/store.h"
#include "support/file.h"
#include "support/words.h"
#include "trace/reader.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

static const char *newest_in(const char *folder, struct arena *arena)
{
    char path[PATH_MAX];
    if (capsule_newest(folder, path))
        return words_format(arena, "%s", path);
    fail("there is no capsule in %s. gtrace show --full says why a fault left none",
         strcmp(folder, ".") == 0 ? "this folder" : folder);
    return NULL;
}

/* The two may have been moved together. */
static const char *named_by(struct trace_reader *reader, const char *trace, struct arena *arena)
{
    const struct trace_incident *incident = trace_reader_incident(reader);
    const struct trace_postmortem *postmortem = incident ? &incident->postmortem : NULL;
    if (postmortem && postmortem->capsule) {
        const char *beside = words_format(arena, "%.*s%s", (int)(name_of_file(trace) - trace),
                                          trace, name_of_file(postmortem->capsule));
        if (access(beside, F_OK) == 0)
            return beside;
        if (access(postmortem->capsule, F_OK) == 0 || errno != ENOENT)
            return words_format(arena, "%s", postmortem->capsule);
        fail("%s names the capsule %s, which is not there. It was moved or deleted, or it made "
             "room for a later one",
             trace, postmortem->capsule);
        return NULL;
    }
    const char *reason = !postmortem          ? NULL
                         : postmortem->unkept ? postmortem->unkept
                                              : postmortem->trouble;
    fail("%s is a trace, and has no capsule%s%s", trace, reason ? ": " : "", reason ? reason : "");
    return NULL;
}

static const char *find_capsule(const char *operand, struct arena *arena)
{
    if (!operand || is_folder(operand))
        return newest_in(operand ? operand : ".", arena);
    if (is_capsule(operand))
        return operand;
    struct trace_refusal refusal;
    CLEANUP(trace_reader_cleanup)
    struct trace_reader *reader = trace_reader_open(operand, &refusal);
    return reader ? named_by(reader, operand, arena) : operand;
}

const char *load_capsule(struct capsule *capsule, const char *operand, struct arena *arena)
{
    const char *path = find_capsule(operand, arena);
    if (!path)
        return NULL;
    /* Not a pipe, since it is read again if the process has to start anew. */
    CLEANUP(regular_file_close) struct regular_file file = regular_file_open(path);
    const char *problem = "it is not a regular file";
    if (file.descriptor >= 0)
        problem = capsule_read(capsule, file.descriptor, CAPSULE_MAX_CONTENTS);
    else if (access(path, R_OK) != 0)
        problem = strerror(errno);
    if (problem)
        fail("%s: %s", path, problem);
    return problem ? NULL : path;
}
