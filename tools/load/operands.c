#include "load/operands.h"

#include "load/folder.h"

#include "support/shell.h"
#include "support/words.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

/* One trace was asked for, so a data set in its folder must not hold the answer up. */
enum {
    MAX_SNIFFED_SIBLINGS = 1000
};

struct kinship {
    const struct trace_process *anchor;
    bool *saw_newer_run;
};

static bool is_sibling(const struct trace_process *process, const void *context)
{
    const struct kinship *kinship = context;
    const char *job = kinship->anchor->job;
    if (job && *job && process->job && strcmp(job, process->job) == 0)
        return true;
    *kinship->saw_newer_run |= process->started_unix_ns > kinship->anchor->started_unix_ns;
    return false;
}

static bool names_one_process(const char *path)
{
    const char *name = basename(path);
    return strstr(name, "rank") || strstr(name, ".pid") || strstr(name, ".zst.");
}

static bool has_own_fault(struct trace_reader *reader)
{
    const struct trace_incident *incident = trace_reader_incident(reader);
    return incident && incident->kind == GTRACE_INCIDENT_FAULT;
}

/* A job with ranks leaves an older run's trace.zst in place, where it is easily mistaken. */
static void mention_newer_run(struct loaded_job *loaded, const char *folder)
{
    CLEANUP(buffer_deinit) struct buffer quoted = {0};
    shell_append_word(&quoted, *folder ? folder : ".");
    loaded->report.newer_run =
        words_format(&loaded->arena,
                     "This trace is not of the latest run in its folder. For that: gtrace show %s",
                     buffer_text(&quoted));
}

static bool is_same_file(const char *path, const struct stat *file)
{
    struct stat status;
    return stat(path, &status) == 0 && status.st_dev == file->st_dev &&
           status.st_ino == file->st_ino;
}

static void add_siblings(struct loaded_job *loaded, const char *path, const struct stat *file,
                         const struct trace_process *anchor)
{
    const char *folder = folder_of(path, &loaded->arena);
    trace_strings listed = {0}, others = {0};
    folder_find_traces(&listed, folder, name_stem(path, &loaded->arena), MAX_SNIFFED_SIBLINGS,
                       &loaded->arena);
    array_for_each(other, &listed) {
        if (!is_same_file(*other, file) && !strstr(basename(*other), ".zst."))
            (void)array_append(&loaded->arena, &others, *other);
    }
    bool saw_newer_run = false;
    loaded_job_add(loaded, &others, is_sibling, &(struct kinship){anchor, &saw_newer_run});
    if (saw_newer_run && strcmp(basename(path), DEFAULT_TRACE) == 0)
        mention_newer_run(loaded, folder);
}

static const char *load_ranks_instead(struct loaded_job *loaded, const char *path)
{
    trace_strings paths = list_variants(path, &loaded->arena);
    loaded_job_add(loaded, &paths, NULL, NULL);
    return loaded->job.members.count ? loaded_job_choose(loaded, NULL) : path;
}

const char *load_file(struct loaded_job *loaded, const char *path)
{
    struct stat status;
    if (strcmp(path, "-") == 0)
        return path;
    if (stat(path, &status) != 0)
        return errno == ENOENT ? load_ranks_instead(loaded, path) : path;
    if (!S_ISREG(status.st_mode))
        return path;

    CLEANUP(input_deinit) struct input anchor = {0};
    if (!input_open(&anchor, path))
        return NULL;
    add_siblings(loaded, path, &status, trace_reader_process(anchor.reader));
    if (!loaded->job.members.count)
        return path;
    loaded_job_add(loaded, &(trace_strings){.items = &path, .count = 1}, NULL, NULL);
    loaded->keeps_anchor = names_one_process(path) || has_own_fault(anchor.reader);
    const char *chosen = loaded_job_choose(loaded, path);
    return loaded->keeps_anchor ? path : chosen;
}

static bool list_operand(trace_strings *paths, const char *operand, struct arena *arena)
{
    struct stat status;
    if (stat(operand, &status) == 0 && S_ISFIFO(status.st_mode)) {
        fail("%s: a pipe can only be read by itself", operand);
        return false;
    }
    if (!is_folder(operand)) {
        CLEANUP(input_deinit) struct input input = {0};
        return input_open(&input, operand) && array_append(arena, paths, operand);
    }
    bool listed = folder_find_traces(paths, operand, "trace", SIZE_MAX, arena);
    if (!listed)
        fail("%s: %s", operand, strerror(errno));
    return listed;
}

const char *load_operands(struct loaded_job *loaded, char *const *operands, bool *all_read)
{
    trace_strings paths = {0};
    for (char *const *operand = operands; *operand; operand++)
        *all_read &= list_operand(&paths, *operand, &loaded->arena);
    loaded_job_add(loaded, &paths, NULL, NULL);
    if (loaded->job.members.count)
        return loaded_job_choose(loaded, NULL);
    if (!*all_read)
        return NULL;
    array_for_each(aside, &loaded->report.asides)
        warn("%s", *aside);
    fail(
        "%s: there is no readable trace in this folder. Unpack any that are compressed or archived",
        operands[0]);
    return NULL;
}

/* A launcher such as torchrun starts CUDA only to count the GPUs. */
static bool is_missing_or_empty(const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return errno == ENOENT;
    struct trace_refusal refusal;
    CLEANUP(trace_reader_cleanup)
    struct trace_reader *reader =
        S_ISREG(status.st_mode) ? trace_reader_open(path, &refusal) : NULL;
    if (!reader || trace_reader_incident(reader))
        return false;
    const struct trace_counts *counts = &trace_reader_status(reader)->counts;
    return !counts->launches && !counts->copies && !counts->memsets && !counts->allocations &&
           !counts->errors;
}

bool input_open_operand(struct input *input, const char *operand)
{
    CLEANUP(loaded_job_deinit) struct loaded_job loaded = {0};
    const char *path = operand;
    bool all_read = true, is_stdin = strcmp(operand, "-") == 0;
    if (!is_stdin && is_folder(operand))
        path = load_operands(&loaded, (char *[]){(char *)operand, NULL}, &all_read);
    else if (!is_stdin && is_missing_or_empty(operand))
        path = load_file(&loaded, operand);
    if (!path)
        return false;
    if (loaded.job.members.count > 1 && strcmp(path, operand) != 0)
        warn("reading %s; name another trace to read that one instead", path);
    char *own_path = strdup(path);
    if (!own_path) {
        fail("out of memory");
        return false;
    }
    bool opened = input_open(input, own_path);
    input->own_path = own_path;
    return opened;
}
