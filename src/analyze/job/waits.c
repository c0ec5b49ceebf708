#include "analyze/job/waits.h"

#include "analyze/common/frames.h"
#include "analyze/common/names.h"
#include "analyze/incident/collectives.h"
#include "analyze/incident/timing.h"
#include "support/map.h"
#include "trace/lookup.h"

enum {
    /* Before the call that a rank waits in. A large job has thousands of members. */
    GROUPS_KEPT = 128,
    MAX_AWAITED = 16,
};

/* The groups of calls that hold up the process's streams. */
struct awaited {
    size_t count;
    uint64_t groups[MAX_AWAITED];
};

static const struct trace_incident *standing_incident(const struct diagnosis *diagnosis)
{
    const struct trace_incident *incident = diagnosis->facts.incident;
    if (!incident || incident->withdrawn_ns || incident->kind == GTRACE_INCIDENT_FAULT)
        return NULL;
    return incident->kind == GTRACE_INCIDENT_QUIET ? diagnosis->ending.incident : incident;
}

/* The number of the first NCCL kernel that was launched and has not finished, or 0. */
static uint64_t first_unfinished_collective(const struct trace_incident *incident)
{
    const struct trace_dictionary *dictionary = &incident->dictionary;
    uint64_t unfinished = 0;
    array_for_each(stream, &incident->streams) {
        array_for_each(operation, &stream->pending) {
            uint32_t kernel = trace_signature(dictionary, operation->signature)->kernel;
            unfinished += operation->returned_ns &&
                          name_is_collective(trace_kernel(dictionary, kernel)->name);
        }
    }
    uint64_t launched = incident->counts.collectives;
    if (!unfinished)
        return 0;
    return unfinished < launched ? launched - unfinished + 1 : 1;
}

/* In a hang of the process's own making, its collectives only wait their turn. */
static struct awaited read_streams(struct job_member *member, const struct diagnosis *diagnosis,
                                   const struct trace_incident *incident)
{
    struct awaited awaited = {0};
    if (incident->kind == GTRACE_INCIDENT_QUIET || member->raised)
        return awaited;
    const struct blame *blame = &diagnosis->blame;
    if (incident->kind == GTRACE_INCIDENT_HANG) {
        if (!blame->suspects.count ||
            !work_waits_for_peers(&incident->dictionary, blame->suspects.items->signature))
            return awaited;
        member->waits_for_peers = true;
    }
    bool is_dying =
        incident->kind == GTRACE_INCIDENT_CRASH || incident->kind == GTRACE_INCIDENT_EXCEPTION;
    array_for_each(stream, &incident->streams) {
        const struct trace_operation *kernel = stream_awaiting_peers(incident, stream);
        if (!kernel || (is_dying && stream_stalled_for(incident, stream) < COLLECTIVE_LONG_WAIT_NS))
            continue;
        member->is_stalled = true;
        member->waits_for_peers |=
            is_dying || !member->running || diagnosis->ending.stalled_ns >= COLLECTIVE_LONG_WAIT_NS;
        if (awaited.count < MAX_AWAITED)
            awaited.groups[awaited.count++] = collective_group_of(incident, kernel);
    }
    if (member->waits_for_peers || member->is_stalled)
        member->waiting_in = first_unfinished_collective(incident);
    return awaited;
}

/* How many groups it lies before the nearest awaited one. */
static uint64_t distance_to(const struct awaited *awaited, uint64_t group)
{
    uint64_t nearest = UINT64_MAX;
    for (size_t i = 0; i < awaited->count; i++) {
        if (awaited->groups[i] && group <= awaited->groups[i] &&
            awaited->groups[i] - group < nearest)
            nearest = awaited->groups[i] - group;
    }
    return nearest;
}

static void add_calls(struct job_member *member, const struct trace_dictionary *dictionary,
                      const struct trace_communicator *communicator, const struct awaited *awaited,
                      struct arena *arena)
{
    CLEANUP(map_deinit) struct map latest = {0};
    array_for_each(call, &communicator->calls) {
        if (call->sequence > map_get(&latest, collective_channel(call)))
            map_put(&latest, collective_channel(call), call->sequence);
    }
    array_for_each(call, &communicator->calls) {
        uint64_t distance = distance_to(awaited, call->group);
        if (distance > GROUPS_KEPT && call->sequence != map_get(&latest, collective_channel(call)))
            continue;
        /* A thread that is held behind a stalled kernel has only run ahead of it. */
        bool is_held = call->held_ns >= COLLECTIVE_LONG_WAIT_NS && !member->is_stalled;
        struct job_call kept = {
            .communicator = communicator->membership.communicator,
            .facts = *call,
            .location = site_location(dictionary, call->site, arena),
            .is_awaited = !distance || is_held,
        };
        kept.facts.name = arena_strdup(arena, call->name);
        member->waits_for_peers |= is_held && member->verdict != VERDICT_FAULT;
        (void)array_append(arena, &member->calls, kept);
    }
}

void waits_describe(struct job_member *member, const struct diagnosis *diagnosis,
                    struct arena *arena)
{
    const struct trace_incident *incident = standing_incident(diagnosis);
    const struct summary *summary = diagnosis->facts.summary;
    struct awaited awaited =
        incident ? read_streams(member, diagnosis, incident) : (struct awaited){0};
    bool from_incident = incident && (member->is_stalled || !summary);
    member->calls_are_read = from_incident || summary;
    if (!member->calls_are_read)
        return;
    array_for_each(communicator,
                   from_incident ? &incident->communicators : &summary->communicators) {
        if (communicator->membership.communicator)
            (void)array_append(arena, &member->memberships, communicator->membership);
        add_calls(member, from_incident ? &incident->dictionary : &summary->dictionary,
                  communicator, &awaited, arena);
    }
}
