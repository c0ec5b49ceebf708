#include "analyze/job/conclude.h"

#include "analyze/job/cause.h"
#include "analyze/job/groups.h"
#include "analyze/job/peers.h"
#include "analyze/job/prune.h"
#include "analyze/job/runs.h"

#include <inttypes.h>
#include <string.h>

/* Two processes notice one event a few polls apart. */
#define NOTICE_ERROR_NS (10 * NS_PER_MS)
#define ASSUMED_CLOCK_ERROR_NS (500 * NS_PER_MS)

static bool has_failed(const struct job_member *member)
{
    return verdict_is_failure(member->verdict) || member->out_of_memory || member->raised;
}

/* Its error is one that another's failure causes. */
static bool is_casualty(const struct job_member *member)
{
    return (error_info(member->error)->outside || member->failed_in_wait ||
            member->raised_from_peers) &&
           !member->blames_hardware;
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

/* A short stall in a live process counts once another rank is known to be stuck. */
static void spread_waiting(struct job *job)
{
    member_list current = job_current(job);
    bool is_stuck = false;
    array_for_each(member, &current)
        is_stuck |= member->waits_for_peers;
    array_for_each(member, &current)
        member->waits_for_peers |= is_stuck && member->is_stalled;
}

/* When the first rank that waited is known to have given up. A killed one gives no such time. */
static uint64_t first_time_out(const member_list *members)
{
    uint64_t first_ns = UINT64_MAX;
    array_for_each(member, members) {
        bool gave_up = member->was_cancelled || member->signal || member->raised_from_peers;
        if (member->waits_for_peers && gave_up && member->last_unix_ns < first_ns)
            first_ns = member->last_unix_ns;
    }
    return first_ns;
}

/* A rank that raises an exception after the others have given up may be the one they waited for. */
static bool is_failure(const struct job_member *member, uint64_t time_out_ns)
{
    return has_failed(member) && !member->waits_for_peers &&
           (member->verdict != VERDICT_FAILED || member->failed_unix_ns <= time_out_ns);
}

static void order_failures(struct job *job)
{
    member_list current = job_current(job);
    uint64_t time_out_ns = first_time_out(&current);
    bool has_failure = false, has_standstill = false;
    array_for_each(member, &current) {
        has_failure |= is_failure(member, time_out_ns);
        has_standstill |= member->waits_for_peers || member->stand.quiet_ns;
    }
    /*
     * A rank may live through an error that is not sticky, may exit with an error because it was
     * told to stop, and may time out because another is stuck. So those count only if nothing else
     * does.
     */
    bool is_all_else_well = !has_failure && !has_standstill;
    array_for_each(member, &current) {
        if (member->waits_for_peers)
            member->role = JOB_ROLE_WAITING;
        else if (is_failure(member, time_out_ns) || (has_failure && member->raised_from_peers) ||
                 (is_all_else_well &&
                  (member->rejected || member->exit_status || member->raised_from_peers)))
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

void job_conclude(struct job *job, const char *anchor_path, struct arena *arena)
{
    *job = (struct job){.members = job->members};
    job_select_run(job, anchor_path, arena);
    job_drop_helpers(job);
    spread_waiting(job);
    order_failures(job);
    job->standstill = peers_compare(job);
    if (!job->focus)
        job->focus = job->standstill.waiting.member;
    for (size_t i = 0; i < job->current_count && !job->focus; i++) {
        if (job->members.items[i].role == JOB_ROLE_WAITING)
            job->focus = &job->members.items[i];
    }
    job_find_cause(job, arena);
    job_find_groups(job, arena);
}
