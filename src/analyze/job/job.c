#include "analyze/job/job.h"

#include "analyze/blame/rank.h"
#include "analyze/common/dictionary_merge.h"
#include "analyze/common/frames.h"
#include "analyze/findings/hardware.h"
#include "analyze/incident/timing.h"
#include "trace/lookup.h"

/* A collective that has stood still this long at a crash is what the process gave up on. */
#define GIVEN_UP_NS (5 * NS_PER_SECOND)

/* The stall of the stream that waits for peers, or 0 if none does. */
static uint64_t wait_for_peers(const struct diagnosis *diagnosis)
{
    const struct trace_incident *incident = diagnosis->incident;
    if (diagnosis->verdict == VERDICT_HANG) {
        const struct suspect *first = diagnosis->blame.suspects.items;
        if (!diagnosis->blame.suspects.count ||
            !work_is_collective(&incident->dictionary, first->signature))
            return 0;
        return first->stalled_ns ? first->stalled_ns : 1;
    }
    array_for_each(stream, &incident->streams) {
        uint64_t stalled_ns = stream_stalled_for(incident, stream);
        if (diagnosis->verdict != VERDICT_CRASH || stream->frontier >= stream->pending.count ||
            stalled_ns < GIVEN_UP_NS)
            continue;
        uint32_t frontier = stream->pending.items[stream->frontier].signature;
        if (work_is_collective(&incident->dictionary,
                               trace_signature(&incident->dictionary, frontier)))
            return stalled_ns;
    }
    return 0;
}

/* The number of the first collective that was launched and has not finished. */
static uint64_t first_unfinished_collective(const struct trace_incident *incident)
{
    const struct trace_dictionary *dictionary = &incident->dictionary;
    uint64_t unfinished = 0;
    array_for_each(stream, &incident->streams) {
        array_for_each(operation, &stream->pending)
            unfinished +=
                operation->returned_ns &&
                work_is_collective(dictionary, trace_signature(dictionary, operation->signature));
    }
    uint64_t launched = incident->counts.collectives;
    return unfinished < launched ? launched - unfinished + 1 : 1;
}

static void describe_failure(struct job_member *member, const struct diagnosis *diagnosis,
                             struct arena *arena)
{
    const struct trace_incident *incident = diagnosis->incident;
    uint64_t stalled_ns = wait_for_peers(diagnosis);
    member->waits_for_peers = stalled_ns != 0;
    member->waiting_in = stalled_ns ? first_unfinished_collective(incident) : 0;
    member->error = incident->error;
    member->signal = incident->signal;
    member->blames_hardware = remarks_blame_hardware(&diagnosis->hardware) ||
                              (diagnosis->error && diagnosis->error->hardware);
    member->gpu_uuid = diagnosis->device ? arena_strdup(arena, diagnosis->device->uuid) : NULL;
    if (diagnosis->blame.suspects.count) {
        const struct suspect *first = diagnosis->blame.suspects.items;
        const struct trace_dictionary *dictionary = &incident->dictionary;
        member->kernel =
            arena_strdup(arena, trace_kernel(dictionary, first->signature->kernel)->name);
        member->location = site_location(dictionary, first->signature->site, arena);
        stalled_ns = first->stalled_ns;
    }
    uint64_t query_ns = incident_query_time(incident);
    uint64_t failed_ns =
        diagnosis->verdict == VERDICT_FAULT && query_ns ? query_ns : incident->time_ns - stalled_ns;
    member->failed_unix_ns = member->started_unix_ns + failed_ns;
    if (member->started_unix_ns + incident->time_ns > member->last_unix_ns)
        member->last_unix_ns = member->started_unix_ns + incident->time_ns;
}

bool job_add(struct job *job, const char *path, const struct diagnosis *diagnosis,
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
        .ended = facts->status.ended,
        .running = facts->running,
        .collectives = diagnosis->counts.collectives,
        .headline = arena_strdup(arena, diagnosis->headline),
    };
    array_for_each(word, &process->command)
        member.program = hash_text(member.program, *word);
    if (verdict_is_failure(diagnosis->verdict))
        describe_failure(&member, diagnosis, arena);
    else if (facts->device_count == 1 && diagnosis->counts.launches)
        member.gpu_uuid = arena_strdup(arena, facts->devices[0].uuid);
    if (member.out_of_memory)
        member.failed_unix_ns = member.started_unix_ns + facts->summary->refusal.time_ns;
    return !arena->failed && array_append(arena, &job->members, member);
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
