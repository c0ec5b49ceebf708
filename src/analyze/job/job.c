#include "analyze/job/job.h"

#include "analyze/common/frames.h"
#include "analyze/incident/collectives.h"
#include "analyze/incident/timing.h"
#include "analyze/job/waits.h"
#include "support/map.h"
#include "trace/lookup.h"

#include <string.h>
#include <sys/param.h>

static void describe_failure(struct job_member *member, const struct diagnosis *diagnosis,
                             struct arena *arena)
{
    const struct trace_incident *incident = diagnosis->incident;
    uint64_t stalled_ns = 0;
    member->error = incident->error;
    member->signal = incident->signal;
    member->has_postmortem = incident->postmortem.capsule || incident->postmortem.reruns.count;
    member->blames_hardware = diagnosis->blames_hardware;
    member->gpu_uuid = diagnosis->device ? arena_strdup(arena, diagnosis->device->uuid) : NULL;
    if (diagnosis->blame.suspects.count) {
        const struct suspect *first = diagnosis->blame.suspects.items;
        const struct trace_dictionary *dictionary = &incident->dictionary;
        member->kernel =
            arena_strdup(arena, trace_kernel(dictionary, first->signature->kernel)->name);
        member->location = site_location(dictionary, first->signature->site, arena);
        member->failed_in_wait = diagnosis->verdict == VERDICT_FAULT &&
                                 work_waits_for_peers(dictionary, first->signature);
        stalled_ns = first->stalled_ns;
    }
    uint64_t failed_ns = incident_error_time(incident) - stalled_ns;
    member->failed_unix_ns = member->started_unix_ns + failed_ns;
    if (member->started_unix_ns + incident->time_ns > member->last_unix_ns)
        member->last_unix_ns = member->started_unix_ns + incident->time_ns;
}

static void describe_ending(struct job_member *member, const struct diagnosis *diagnosis,
                            struct arena *arena)
{
    const struct ending *ending = &diagnosis->ending;
    member->exit_status = ending->status;
    if (!ending->incident)
        return;
    const struct trace_dictionary *dictionary = &ending->incident->dictionary;
    member->was_cancelled = ending->incident->cancelled_ns;
    member->raised_from_peers =
        ending->is_from_peers || (member->was_cancelled && ending->exception);
    member->raised = ending->exception && !ending->is_interrupt && !member->raised_from_peers;
    member->stand = (struct job_stand){
        .key = python_stack_key(dictionary, ending_site(ending)),
        .location = site_location(dictionary, ending_site(ending), arena),
        .wait = ending->lead ? ending->lead->wait : GTRACE_WAIT_UNKNOWN,
        .quiet_ns = ending->quiet_ns,
        .exception = ending->exception ? arena_strdup(arena, ending->exception->type) : NULL,
    };
    member->last_unix_ns = MAX(member->last_unix_ns, member->started_unix_ns + ending->time_ns);
}

/* A trace that is damaged, or whose process was not traced, is empty for another reason. */
static bool is_idle(const struct diagnosis *diagnosis)
{
    const struct trace_facts *facts = &diagnosis->facts;
    const struct trace_counts *counts = &diagnosis->counts;
    /* A launcher raises an exception when a rank fails. */
    bool has_incident = facts->incident && facts->incident->kind < GTRACE_INCIDENT_QUIET;
    if (!facts->summary || has_incident || facts->cut_off || facts->status.world.size ||
        tracing_had_stopped(facts))
        return false;
    /* A process that was killed before its first batch may have done anything. */
    bool has_batch = facts->status.ended || facts->status.time_ns;
    return has_batch && !counts->launches && !counts->copies && !counts->memsets &&
           !counts->errors && !counts->lost;
}

struct job_member job_member_of(const char *path, const struct diagnosis *diagnosis,
                                struct arena *arena)
{
    static const struct trace_process unknown;
    const struct trace_facts *facts = &diagnosis->facts;
    const struct trace_process *process = facts->process ? facts->process : &unknown;
    struct job_member member = {
        .path = arena_strdup(arena, path),
        .job = arena_strdup(arena, process->job),
        .job_reusable = process->job_reusable || !process->job,
        .lineage = arena_strdup(arena, process->lineage),
        .host = arena_strdup(arena, process->host),
        .pid = process->pid,
        .parent_pid = process->parent_pid,
        .ranked = process->ranked,
        .rank = process->rank,
        .world_size = process->world_size,
        .started_unix_ns = process->started_unix_ns,
        .last_unix_ns = process->started_unix_ns + facts->status.time_ns,
        .clock_error_ns = process->clock_error_ns,
        .verdict = diagnosis->verdict,
        .confidence = diagnosis->blame.confidence,
        .out_of_memory = diagnosis->out_of_memory == OUT_OF_MEMORY_YES,
        .rejected = rejection_is_headline(diagnosis),
        .nan_unix_ns = facts->status.nan_ns ? process->started_unix_ns + facts->status.nan_ns : 0,
        .ended = facts->status.ended,
        .running = facts->running,
        .cut_off = facts->cut_off,
        .is_idle = is_idle(diagnosis),
        .allocations = diagnosis->counts.allocations,
        .collectives = diagnosis->counts.collectives,
        .world = facts->status.world,
    };
    array_for_each(word, &process->command)
        member.program = hash_text(member.program, *word);
    if (verdict_is_failure(diagnosis->verdict))
        describe_failure(&member, diagnosis, arena);
    else if (facts->device_count == 1 && diagnosis->counts.launches)
        member.gpu_uuid = arena_strdup(arena, facts->devices[0].uuid);
    describe_ending(&member, diagnosis, arena);
    if (member.verdict == VERDICT_FAILED || member.raised)
        member.failed_unix_ns = member.started_unix_ns + diagnosis->ending.time_ns;
    if (member.out_of_memory)
        member.failed_unix_ns = member.started_unix_ns + facts->summary->refusal.time_ns;
    if (member.rejected)
        member.failed_unix_ns = member.started_unix_ns + diagnosis->rejection.error->first_ns;

    waits_describe(&member, diagnosis, arena);
    return member;
}

bool job_member_is_at(const struct job_member *member, const char *path)
{
    return path && member->path && strcmp(member->path, path) == 0;
}

struct job_member *job_member_at(struct job *job, const char *path)
{
    array_for_each(member, &job->members) {
        if (job_member_is_at(member, path))
            return member;
    }
    return NULL;
}

const struct job_call *job_awaited_call(const struct job_member *member)
{
    array_for_each(call, &member->calls) {
        if (call->is_awaited && member->waits_for_peers)
            return call;
    }
    return NULL;
}

const char *job_stall_name(enum job_stall stall)
{
    static const char *const names[] = {
        [JOB_STALL_FAILURE] = "failure",
        [JOB_STALL_ABSENT] = "absent",
        [JOB_STALL_MAYBE_ABSENT] = "maybe-absent",
        [JOB_STALL_MISMATCH] = "mismatch",
        [JOB_STALL_ORDER] = "order",
        [JOB_STALL_UNKNOWN] = "unknown",
    };
    return names[stall];
}

const char *job_role_name(enum job_role role)
{
    static const char *const names[] = {
        [JOB_ROLE_OTHER_RUN] = "other-run", [JOB_ROLE_HEALTHY] = "healthy",
        [JOB_ROLE_FIRST] = "first",         [JOB_ROLE_FOLLOWED] = "followed",
        [JOB_ROLE_WAITING] = "waiting",     [JOB_ROLE_ABSENT] = "absent",
    };
    return names[role];
}

const char *job_cause_name(enum job_cause cause)
{
    static const char *const names[] = {
        [JOB_CAUSE_TOO_LITTLE] = "too-little",
        [JOB_CAUSE_CODE] = "code",
        [JOB_CAUSE_CARD] = "card",
    };
    return names[cause];
}

const struct job_member *job_first_nan(const struct job *job)
{
    const struct job_member *first = NULL;
    for (size_t i = 0; i < job->current_count; i++) {
        const struct job_member *member = &job->members.items[i];
        if (member->nan_unix_ns && (!first || member->nan_unix_ns < first->nan_unix_ns))
            first = member;
    }
    return first;
}
