#include "load/job.h"

#include "cli/parallel.h"

#include "analyze/common/words.h"

#include <sys/stat.h>

/* Reading events takes up to a tenth of a second a trace, which a large job cannot afford. */
enum {
    ALWAYS_READ_DEEPLY = 8,
    MOST_DEEP_READS = 24,
    SMALL_TRACE = 16 * 1024,
};

enum {
    GROUP_SIZE = 16
};

void survey_deinit(struct survey *survey)
{
    examination_deinit(&survey->chosen);
    map_deinit(&survey->seen);
    symbols_deinit(&survey->symbols);
    arena_deinit(&survey->arena);
}

static bool is_new_file(struct survey *survey, const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return true;
    uint64_t key = hash_mix(hash_mix(0, status.st_dev), status.st_ino);
    return !map_get(&survey->seen, key) && map_put(&survey->seen, key, 1);
}

/* Only the events tell whether a process ran out of memory, or was not traced at all. */
static enum depth choose_depth(struct survey *survey, struct trace_reader *reader)
{
    if (trace_reader_condition(reader)->size <= SMALL_TRACE)
        return DEPTH_LAST_SEGMENT;
    bool had_errors =
        trace_reader_status(reader)->counts.errors && !trace_reader_holds_failure(reader);
    if (survey->deep_reads >= (had_errors ? MOST_DEEP_READS : ALWAYS_READ_DEEPLY))
        return DEPTH_INCIDENT;
    survey->deep_reads++;
    return DEPTH_LAST_SEGMENT;
}

/* Opens the trace, if it belongs in the survey. */
static struct trace_reader *admit(struct survey *survey, const char *path, survey_filter *filter,
                                  const void *context)
{
    struct trace_refusal refusal;
    struct trace_reader *reader = trace_reader_open(path, &refusal);
    if (!reader && !filter && refusal.cause != TRACE_FOREIGN)
        (void)array_append(&survey->arena, &survey->report.asides,
                           words_format(&survey->arena, "%s was left out: %s", path, refusal.text));
    if (reader && (!filter || filter(trace_reader_process(reader), context)) &&
        is_new_file(survey, path))
        return reader;
    trace_reader_close(reader);
    return NULL;
}

static void load_incident(void *examination)
{
    trace_reader_incident(((struct examination *)examination)->input.reader);
}

static void diagnose_member(void *examination)
{
    examine_diagnose(examination);
}

/* The steps that share state stay in order, so the result does not depend on the threads. */
static void add_group(struct survey *survey, struct examination *group, size_t count)
{
    parallel_for_each(group, count, sizeof(*group), load_incident);
    for (size_t i = 0; i < count; i++)
        examine_read(&group[i], &survey->symbols, choose_depth(survey, group[i].input.reader));
    parallel_for_each(group, count, sizeof(*group), diagnose_member);
    for (size_t i = 0; i < count; i++) {
        job_add(&survey->job, group[i].input.path, &group[i].diagnosis, &survey->arena);
        examination_deinit(&group[i]);
    }
}

void survey_add(struct survey *survey, const trace_strings *paths, survey_filter *filter,
                const void *context)
{
    CLEANUP(progress_bar_deinit) struct progress_bar bar;
    progress_bar_init(&bar);
    struct examination *group = arena_alloc(&survey->arena, GROUP_SIZE, sizeof(*group));
    size_t count = 0;
    for (size_t i = 0; group && i < paths->count; i++) {
        const char *path = paths->items[i];
        struct trace_reader *reader = admit(survey, path, filter, context);
        if (reader)
            group[count++] = (struct examination){.input = {.path = path, .reader = reader}};
        if (count == GROUP_SIZE || i + 1 == paths->count) {
            add_group(survey, group, count);
            count = 0;
        }
        progress_bar_update(&bar, (double)i / (double)paths->count);
    }
}

const char *survey_choose(struct survey *survey, const char *anchor)
{
    struct job *job = &survey->job;
    job_conclude(job, anchor, &survey->arena);
    if (job->members.count > 1)
        survey->report.job = job;
    if (job->focus)
        return job->focus->path;
    if (anchor)
        return anchor;
    for (size_t i = 0; i < job->current_count; i++) {
        if (job->members.items[i].verdict != VERDICT_CLEAN)
            return job->members.items[i].path;
    }
    return job->members.items[0].path;
}

bool survey_finish(struct survey *survey, const char *path, uint64_t address)
{
    struct examination *chosen = &survey->chosen;
    if (!input_open(&chosen->input, path))
        return false;
    if (!address)
        trace_reader_check(chosen->input.reader);
    chosen->summary.address = address;
    if (!examine(chosen, &survey->symbols, address ? DEPTH_WHOLE : DEPTH_LAST_SEGMENT) ||
        survey->arena.failed) {
        fail("%s: there is not enough memory to read it", path);
        return false;
    }
    survey->report.path = path;
    survey->report.diagnosis = &chosen->diagnosis;
    survey->report.condition = trace_reader_condition(chosen->input.reader);
    survey->report.profile = &chosen->profile;
    return true;
}
