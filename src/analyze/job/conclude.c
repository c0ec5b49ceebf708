#include "analyze/job/conclude.h"

#include "analyze/common/words.h"
#include "analyze/job/cause.h"
#include "analyze/job/runs.h"

#include <inttypes.h>
#include <string.h>

/* Two processes notice one event a few polls apart. */
#define NOTICE_ERROR_NS (10 * NS_PER_MS)
#define ASSUMED_CLOCK_ERROR_NS (500 * NS_PER_MS)

enum {
    MAX_NAMED = 8
};

typedef ARRAY(struct job_member) member_list;

static member_list current_of(const struct job *job)
{
    return (member_list){.items = job->members.items, .count = job->current_count};
}

/* Some of a job's members, in words: "rank 3", "rank 0, rank 1 and 5 more". */
struct member_group {
    const struct job_member *first;
    size_t count;
    const char *names;
};

static struct member_group group_where(const struct job *job, enum job_role role,
                                       bool (*wanted)(const struct job_member *),
                                       struct arena *arena)
{
    struct member_group group = {.names = ""};
    member_list current = current_of(job);
    array_for_each(member, &current) {
        if (member->role != role || (wanted && !wanted(member)))
            continue;
        if (!group.count++)
            group.first = member;
        if (group.count > MAX_NAMED)
            continue;
        const char *name = words_format(arena, "process %" PRIu32, member->pid);
        if (member->ranked && member->worker)
            name = words_format(arena, "%s of rank %" PRIu32, name, member->rank);
        else if (member->ranked)
            name = words_format(arena, "rank %" PRIu32, member->rank);
        group.names = words_join(arena, group.names, ", ", name);
    }
    if (group.count > MAX_NAMED)
        group.names = words_format(arena, "%s and %s more", group.names,
                                   words_count(arena, group.count - MAX_NAMED));
    return group;
}

static bool has_failed(const struct job_member *member)
{
    return verdict_is_failure(member->verdict) || member->out_of_memory;
}

/* Its error is one that another's failure causes. */
static bool is_casualty(const struct job_member *member)
{
    return error_info(member->error)->outside && !member->blames_hardware;
}

static uint64_t clock_error_of(const struct job_member *member)
{
    return member->clock_error_ns ? member->clock_error_ns : ASSUMED_CLOCK_ERROR_NS;
}

static bool may_be_as_early(const struct job_member *member, const struct job_member *earliest)
{
    uint64_t doubt_ns = NOTICE_ERROR_NS;
    if (!member->host || !earliest->host || strcmp(member->host, earliest->host) != 0)
        doubt_ns += clock_error_of(member) + clock_error_of(earliest);
    return is_casualty(member) == is_casualty(earliest) &&
           member->failed_unix_ns - earliest->failed_unix_ns <= doubt_ns;
}

static void order_failures(struct job *job)
{
    member_list current = current_of(job);
    array_for_each(member, &current) {
        if (member->waits_for_peers)
            member->role = JOB_ROLE_WAITING;
        else if (has_failed(member))
            member->role = JOB_ROLE_FOLLOWED;
        if (member->role != JOB_ROLE_FOLLOWED)
            continue;
        const struct job_member *best = job->focus;
        if (!best || is_casualty(member) < is_casualty(best) ||
            (is_casualty(member) == is_casualty(best) &&
             member->failed_unix_ns < best->failed_unix_ns))
            job->focus = member;
    }
    array_for_each(member, &current) {
        if (job->focus && member->role == JOB_ROLE_FOLLOWED && may_be_as_early(member, job->focus))
            member->role = JOB_ROLE_FIRST;
    }
}

/* Gives the latest collective that a rank waits in, or 0. */
static uint64_t find_absent(struct job *job)
{
    uint64_t awaited = 0;
    member_list current = current_of(job);
    array_for_each(member, &current)
        awaited = member->waiting_in > awaited ? member->waiting_in : awaited;
    array_for_each(member, &current) {
        if (member->role == JOB_ROLE_HEALTHY && member->ranked && !member->worker &&
            member->collectives < awaited)
            member->role = JOB_ROLE_ABSENT;
    }
    return awaited;
}

static void say(struct job *job, const char *sentence, struct arena *arena)
{
    sentence = words_capital(arena, sentence);
    if (job->headline)
        remark_fact(&job->remarks, words_format(arena, "%s.", sentence), arena);
    else
        job->headline = sentence;
}

static void describe_failures(struct job *job, struct arena *arena)
{
    struct member_group first = group_where(job, JOB_ROLE_FIRST, NULL, arena);
    struct member_group followers = group_where(job, JOB_ROLE_FOLLOWED, NULL, arena);
    if (!first.count)
        return;
    if (first.count > 1)
        say(job,
            words_format(arena, "%s failed first, too close together for the clocks to order them",
                         first.names),
            arena);
    else
        say(job,
            words_format(arena, "%s failed%s%s%s", first.names,
                         job->current_count > 1 ? " first" : "", first.first->host ? ", on " : "",
                         first.first->host ? first.first->host : ""),
            arena);
    if (followers.count)
        say(job, words_format(arena, "%s only followed", followers.names), arena);
}

static void describe_waiting(struct job *job, uint64_t awaited, struct arena *arena)
{
    struct member_group waiting = group_where(job, JOB_ROLE_WAITING, NULL, arena);
    struct member_group absent = group_where(job, JOB_ROLE_ABSENT, NULL, arena);
    if (!waiting.count)
        return;
    if (absent.count)
        say(job,
            words_format(arena, "%s did not arrive at collective %s, having launched %s%s",
                         absent.names, words_count(arena, awaited),
                         words_count(arena, absent.first->collectives),
                         absent.count > 1 ? " in the first case" : ""),
            arena);
    say(job,
        words_format(arena, "%s %s waiting for peers", waiting.names,
                     waiting.count > 1 ? "were" : "was"),
        arena);
    if (!job->focus && !absent.count)
        remark_guess(&job->remarks,
                     "No rank with a trace is behind the others. They may have called different "
                     "collectives, or the network may have failed.",
                     arena);
    if (!job->focus)
        job->focus = waiting.first;
}

/* The current members are in order of rank. */
static void describe_missing(struct job *job, struct arena *arena)
{
    uint64_t world_size = 0, present = 0, next = 0;
    const char *names = "";
    size_t named = 0;
    member_list current = current_of(job);
    array_for_each(member, &current)
        world_size = member->world_size > world_size ? member->world_size : world_size;
    for (size_t i = 0; i <= job->current_count && world_size; i++) {
        const struct job_member *member = i < job->current_count ? &job->members.items[i] : NULL;
        if (member && (!member->ranked || member->rank < next || member->rank >= world_size))
            continue;
        uint64_t rank = member ? member->rank : world_size;
        for (; next < rank && named < MAX_NAMED; next++, named++)
            names = words_join(arena, names, ", ", words_format(arena, "rank %" PRIu64, next));
        next = rank + 1;
        present += member != NULL;
    }
    if (present < world_size)
        say(job,
            words_format(arena, "no trace was read for %s of %s ranks (%s%s)",
                         words_count(arena, world_size - present), words_count(arena, world_size),
                         names, world_size - present > named ? "..." : ""),
            arena);
}

static bool was_stopped(const struct job_member *member)
{
    return !member->ended && !member->running;
}

static void describe_the_rest(struct job *job, struct arena *arena)
{
    if (!job->headline)
        job->headline = words_format(arena, "No failure is recorded in %s",
                                     words_counted(arena, job->current_count, "trace", "traces"));
    struct member_group stopped = group_where(job, JOB_ROLE_HEALTHY, was_stopped, arena);
    if (stopped.count)
        say(job,
            words_format(arena, "%s stopped with no failure recorded, as a killed process does",
                         stopped.names),
            arena);
    describe_missing(job, arena);
    size_t others = job->members.count - job->current_count;
    if (others)
        say(job,
            words_format(arena, "%s left out",
                         words_counted(arena, others, "trace of another run is",
                                       "traces of other runs are")),
            arena);
}

void job_conclude(struct job *job, const char *anchor_path, struct arena *arena)
{
    *job = (struct job){.members = job->members};
    job_select_run(job, anchor_path, arena);
    order_failures(job);
    uint64_t awaited = find_absent(job);
    describe_failures(job, arena);
    describe_waiting(job, awaited, arena);
    describe_the_rest(job, arena);
    job_find_cause(job, arena);
}
