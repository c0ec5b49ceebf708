#include "load/job.h"

#include "cli/parallel.h"
#include "load/paces.h"

#include "support/words.h"

#include "analyze/job/conclude.h"
#include "analyze/job/prune.h"
#include "analyze/job/straggler.h"
#include "report/words/job.h"

#include <fnmatch.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Reading events takes up to a tenth of a second a trace, which a large job cannot afford. */
enum {
    ALWAYS_READ_DEEPLY = 8,
    MAX_DEEP_READS = 24,
    SMALL_TRACE = 16 * 1024,
};

enum {
    GROUP_SIZE = 16
};

void loaded_job_deinit(struct loaded_job *loaded)
{
    loaded_trace_deinit(&loaded->chosen);
    map_deinit(&loaded->seen);
    symbols_deinit(&loaded->symbols);
    arena_deinit(&loaded->arena);
}

static bool is_new_file(struct loaded_job *loaded, const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return true;
    uint64_t key = hash_mix(hash_mix(0, status.st_dev), status.st_ino);
    return !map_get(&loaded->seen, key) && map_put(&loaded->seen, key, 1);
}

/* Only the events tell whether a process ran out of memory, or was not traced at all. */
static enum depth choose_depth(struct loaded_job *loaded, struct trace_reader *reader)
{
    if (trace_reader_condition(reader)->size <= SMALL_TRACE)
        return DEPTH_LAST_SEGMENT;
    bool had_errors =
        trace_reader_status(reader)->counts.errors && !trace_reader_holds_failure(reader);
    if (loaded->deep_reads >= (had_errors ? MAX_DEEP_READS : ALWAYS_READ_DEEPLY))
        return DEPTH_INCIDENT;
    loaded->deep_reads++;
    return DEPTH_LAST_SEGMENT;
}

/* Such as trace.rank1.zst.gz, with no unpacked copy beside it. Its rank would be missed. */
static bool hides_trace(const char *path, struct arena *arena)
{
    return fnmatch("trace*.zst.@(gz|xz|bz2|zst)", basename(path), FNM_EXTMATCH) == 0 &&
           access(words_format(arena, "%.*s", (int)(strrchr(path, '.') - path), path), F_OK) != 0;
}

/* Opens the trace, if it belongs in the job. */
static struct trace_reader *admit(struct loaded_job *loaded, const char *path, trace_filter *filter,
                                  const void *context)
{
    struct trace_refusal refusal;
    struct trace_reader *reader = trace_reader_open(path, &refusal);
    if (!reader && !filter && (refusal.cause != TRACE_FOREIGN || hides_trace(path, &loaded->arena)))
        (void)array_append(&loaded->arena, &loaded->report.asides,
                           words_format(&loaded->arena, "%s was left out: %s", path, refusal.text));
    if (reader && (!filter || filter(trace_reader_process(reader), context)) &&
        is_new_file(loaded, path))
        return reader;
    trace_reader_close(reader);
    return NULL;
}

static void load_incident(void *trace)
{
    trace_reader_incident(((struct loaded_trace *)trace)->input.reader);
}

static void diagnose_member(void *trace)
{
    loaded_trace_diagnose(trace);
}

/* The steps that share state stay in order, so the result does not depend on the threads. */
static void add_group(struct loaded_job *loaded, struct loaded_trace *group, size_t count)
{
    parallel_for_each(group, count, sizeof(*group), load_incident);
    for (size_t i = 0; i < count; i++)
        loaded_trace_read(&group[i], &loaded->symbols, choose_depth(loaded, group[i].input.reader));
    parallel_for_each(group, count, sizeof(*group), diagnose_member);
    for (size_t i = 0; i < count; i++) {
        struct job_member member =
            job_member_with_words(group[i].input.path, &group[i].diagnosis, &loaded->arena);
        (void)array_append(&loaded->arena, &loaded->job.members, member);
        loaded_trace_deinit(&group[i]);
    }
}

void loaded_job_add(struct loaded_job *loaded, const trace_strings *paths, trace_filter *filter,
                    const void *context)
{
    CLEANUP(progress_bar_deinit) struct progress_bar bar;
    progress_bar_init(&bar);
    struct loaded_trace *group = arena_alloc(&loaded->arena, GROUP_SIZE, sizeof(*group));
    size_t count = 0;
    for (size_t i = 0; group && i < paths->count; i++) {
        const char *path = paths->items[i];
        struct trace_reader *reader = admit(loaded, path, filter, context);
        if (reader)
            group[count++] = (struct loaded_trace){.input = {.path = path, .reader = reader}};
        if (count == GROUP_SIZE || i + 1 == paths->count) {
            add_group(loaded, group, count);
            count = 0;
        }
        progress_bar_update(&bar, (double)i / (double)paths->count);
    }
}

/* A rank that holds the others up has no incident, so only its batches tell how far it has come. */
static void read_calls(struct loaded_job *loaded)
{
    bool is_stuck = false;
    array_for_each(member, &loaded->job.members)
        is_stuck |= member->waits_for_peers;
    array_for_each(member, &loaded->job.members) {
        if (!is_stuck || member->calls_are_read)
            continue;
        struct trace_refusal refusal;
        CLEANUP(loaded_trace_deinit)
        struct loaded_trace trace = {
            .input = {.path = member->path, .reader = trace_reader_open(member->path, &refusal)}};
        if (trace.input.reader && load_trace(&trace, &loaded->symbols, DEPTH_LAST_SEGMENT))
            *member = job_member_with_words(member->path, &trace.diagnosis, &loaded->arena);
    }
}

static void compare_paces(struct loaded_job *loaded)
{
    struct job *job = &loaded->job;
    if (job->focus || job->current_count < 2 || !loaded->max_paced_ranks)
        return;
    job->is_too_large_to_pace = job->current_count > loaded->max_paced_ranks;
    if (job->is_too_large_to_pace)
        return;
    paces_read(job);
    job_find_straggler(job, &loaded->arena);
}

const char *loaded_job_choose(struct loaded_job *loaded, const char *anchor)
{
    struct job *job = &loaded->job;
    anchor = job_drop_copies(job, anchor, loaded->keeps_anchor, &loaded->arena);
    read_calls(loaded);
    struct job_member *named = job_member_at(job, anchor);
    if (named)
        named->was_asked_for = loaded->keeps_anchor;
    job_conclude(job, anchor, &loaded->arena);
    if (job->members.count > 1)
        loaded->report.job = job;
    if (job->focus)
        return job->focus->path;
    if (job->stuck)
        return job->stuck->members.items[0]->path;
    const struct job_member *first_nan = job_first_nan(job);
    if (first_nan && !job_member_at(job, anchor))
        return first_nan->path;
    compare_paces(loaded);
    if (job->straggler)
        return job->straggler->path;
    if (job_member_at(job, anchor))
        return anchor;
    for (size_t i = 0; i < job->current_count; i++) {
        if (job->members.items[i].verdict != VERDICT_CLEAN)
            return job->members.items[i].path;
    }
    return job->members.items[0].path;
}

bool loaded_job_finish(struct loaded_job *loaded, const char *path, uint64_t address)
{
    struct loaded_trace *chosen = &loaded->chosen;
    if (!input_open(&chosen->input, path))
        return false;
    if (!address)
        trace_reader_check(chosen->input.reader);
    chosen->summary.address = address;
    chosen->wants_steps = loaded->max_paced_ranks && !address;
    if (!load_trace(chosen, &loaded->symbols, address ? DEPTH_WHOLE : DEPTH_LAST_SEGMENT) ||
        loaded->arena.failed) {
        fail("%s: there is not enough memory to read it", path);
        return false;
    }
    loaded->report.path = path;
    loaded->report.diagnosis = &chosen->diagnosis;
    loaded->report.condition = trace_reader_condition(chosen->input.reader);
    loaded->report.profile = &chosen->profile;
    loaded->report.steps = &chosen->steps;
    return true;
}
