#include "analyze/blame/rank.h"

#include "analyze/blame/reruns.h"
#include "analyze/common/names.h"
#include "analyze/findings/arguments.h"
#include "analyze/findings/changes.h"
#include "analyze/findings/neighbours.h"
#include "analyze/findings/origin.h"
#include "analyze/findings/stale_graph.h"
#include "analyze/incident/assertion.h"
#include "analyze/incident/collectives.h"
#include "analyze/incident/fault.h"
#include "analyze/incident/timing.h"
#include "trace/errors.h"
#include "trace/lookup.h"

#include <stdlib.h>

enum {
    MAX_CHECKED = 2048,  /* suspects whose arguments are checked */
    MAX_EXPLAINED = 3,   /* suspects whose background is looked into */
    DECISIVE_LEAD = 10,  /* the lead in score that singles a suspect out */
    LONG_WAIT_MS = 1000, /* longer than a fault takes to show */
};

static const int scores[] = {
    [CLUE_BAD_POINTER] = 200,
    [CLUE_FAILS_ALONE] = 150,
    [CLUE_FAILS_ON_STAND_INS] = DECISIVE_LEAD - 1,
    [CLUE_DOUBTFUL_POINTER] = 50,
    [CLUE_NAMED_BY_ASSERT] = 40,
    [CLUE_NEW_KERNEL] = 15,
    [CLUE_NEW_SHAPE] = 10,
    [CLUE_HAS_ASSERT] = 4,
    [CLUE_FROM_DEVICE] = 0,
    [CLUE_SEEMED_FINISHED] = -1,
    [CLUE_JUST_ENQUEUED] = -30,
    [CLUE_OTHER_GPU] = -40,
    [CLUE_NO_ASSERT] = -100,
    [CLUE_NOT_A_KERNEL] = -100,
    [CLUE_FOLLOWER] = -600,
    [CLUE_WAITS_FOR_PEERS] = -500,
};

static void add_clue(struct suspect *suspect, enum clue clue, struct arena *arena)
{
    suspect->score += scores[clue];
    (void)array_append(arena, &suspect->evidence, clue);
}

bool suspect_cannot_raise(const struct suspect *suspect, const struct trace_incident *incident)
{
    uint32_t kind = suspect->signature->kind;
    return error_info(incident->error)->kernels_only && kind != GTRACE_KIND_LAUNCH &&
           kind != GTRACE_KIND_GRAPH_LAUNCH && kind != GTRACE_KIND_UNKNOWN;
}

static void weigh_kernel(struct suspect *suspect, const struct trace_incident *incident,
                         struct arena *arena)
{
    const struct trace_dictionary *dictionary = &incident->dictionary;
    if (work_waits_for_peers(dictionary, suspect->signature)) {
        if (stream_stalled_for(incident, suspect->stream) >= LONG_WAIT_MS * NS_PER_MS)
            add_clue(suspect, CLUE_WAITS_FOR_PEERS, arena);
        return;
    }
    if (assertion_names(incident, suspect->signature))
        add_clue(suspect, CLUE_NAMED_BY_ASSERT, arena);
    /* Finished launches are then suspects too, and a kernel's first is always among them. */
    uint32_t novelty =
        suspect->node || fault_may_outlast_kernel(incident) ? 0 : suspect->operation->novelty;
    if (novelty & GTRACE_NEW_KERNEL)
        add_clue(suspect, CLUE_NEW_KERNEL, arena);
    else if (novelty & GTRACE_NEW_SHAPE)
        add_clue(suspect, CLUE_NEW_SHAPE, arena);
    uint32_t assertion = trace_kernel(dictionary, suspect->signature->kernel)->assertion;
    if (incident->error == ERROR_ASSERT && assertion == GTRACE_ASSERTION_PRESENT)
        add_clue(suspect, CLUE_HAS_ASSERT, arena);
    else if (incident->error == ERROR_ASSERT && assertion == GTRACE_ASSERTION_ABSENT)
        add_clue(suspect, CLUE_NO_ASSERT, arena);
}

/* A rerun that passes counts for nothing, since a race can heal. */
static void weigh_rerun(struct suspect *suspect, const struct trace_incident *incident,
                        struct arena *arena)
{
    const struct trace_rerun *rerun = suspect->rerun;
    if (!rerun_matches(rerun, incident))
        return;
    if (!rerun_is_telling(rerun, incident)) {
        add_clue(suspect, CLUE_FAILS_ON_STAND_INS, arena);
        return;
    }
    add_clue(suspect, CLUE_FAILS_ALONE, arena);
    if (attempt_matches(rerun->in_order, incident))
        suspect->score += scores[CLUE_FAILS_ALONE];
}

static void weigh_for_fault(struct suspect *suspect, const struct trace_incident *incident,
                            struct arena *arena)
{
    if (suspect->findings.count)
        add_clue(suspect,
                 suspect->findings.items[0].guess ? CLUE_DOUBTFUL_POINTER : CLUE_BAD_POINTER,
                 arena);
    weigh_rerun(suspect, incident, arena);
    if (suspect_cannot_raise(suspect, incident))
        add_clue(suspect, CLUE_NOT_A_KERNEL, arena);
    else
        weigh_kernel(suspect, incident, arena);
    if (suspect->seemed_finished)
        add_clue(suspect, CLUE_SEEMED_FINISHED, arena);
    if (suspect->operation->entered_ns + FREEZE_WINDOW_NS > incident_error_time(incident))
        add_clue(suspect, CLUE_JUST_ENQUEUED, arena);
    if (suspect->signature->device != incident->device)
        add_clue(suspect, CLUE_OTHER_GPU, arena);
}

/* Which of a graph's several calls a node serves is not known. */
static const struct trace_collective *awaited_call(const struct work *work)
{
    const struct trace_incident *incident = work->index->incident;
    uint64_t group =
        name_is_collective(work->kernel->name) ? collective_group_of(incident, work->operation) : 0;
    const struct trace_collective *found = NULL;
    array_for_each(communicator, &incident->communicators) {
        array_for_each(call, &communicator->calls) {
            if (!group || call->group != group)
                continue;
            if (found)
                return work->node ? NULL : found;
            found = call;
        }
    }
    return found;
}

static void weigh_for_hang(struct suspect *suspect, struct arena *arena)
{
    const struct work *work = &suspect->work;
    uint32_t kind = suspect->signature->kind;
    bool waits = work_waits_for_peers(work->index->dictionary, suspect->signature);
    /* A graph with a collective probably stands in that, so its other nodes come just behind. */
    if (!waits && suspect->node &&
        stream_awaiting_peers(work->index->incident, suspect->stream) == suspect->operation)
        suspect->score += scores[CLUE_WAITS_FOR_PEERS] - 1;
    if (waits)
        add_clue(suspect, CLUE_WAITS_FOR_PEERS, arena);
    else if (kind == GTRACE_KIND_WAIT_EVENT)
        add_clue(suspect, CLUE_FOLLOWER, arena);
    else if (kind != GTRACE_KIND_WAIT_VALUE && kind != GTRACE_KIND_HOST_FUNCTION)
        return;
    (void)array_append(
        arena, &suspect->findings,
        (struct finding){FINDING_WAITING, .work = *work, .collective = awaited_call(work)});
}

/* Most faults come early in a kernel, so of two streams the one that moved last goes first.
 * Of finished kernels the latest does. */
static int compare_suspects(const void *left, const void *right)
{
    const struct suspect *a = left, *b = right;
    if (a->score != b->score)
        return a->score > b->score ? -1 : 1;
    if (a->stream->stalled_since_ns != b->stream->stalled_since_ns)
        return a->stream->stalled_since_ns > b->stream->stalled_since_ns ? -1 : 1;
    if (a->stream != b->stream)
        return a->stream < b->stream ? -1 : 1;
    if (a->operation != b->operation)
        return (a->operation < b->operation) != (a->seemed_finished && b->seemed_finished) ? -1 : 1;
    return ((uintptr_t)a->node > (uintptr_t)b->node) - ((uintptr_t)a->node < (uintptr_t)b->node);
}

static struct lead deciding_evidence(const struct blame *blame,
                                     const struct trace_incident *incident)
{
    const struct suspect *first = &blame->suspects.items[0];
    int runner_up_score = blame->suspects.count > 1 ? first[1].score : 0;
    if (first->score - runner_up_score < DECISIVE_LEAD ||
        (incident->kind == GTRACE_INCIDENT_FAULT && first->score < 0))
        return (struct lead){0};
    if (first->score >= DECISIVE_LEAD && first->evidence.count &&
        (runner_up_score >= 0 || first->findings.count))
        return (struct lead){LEAD_STANDS_OUT, first->evidence.items[0]};
    if (blame->suspects.count < 2 || !first[1].evidence.count)
        return (struct lead){0};
    return (struct lead){LEAD_NEXT_IS_LOWER, first[1].evidence.items[first[1].evidence.count - 1]};
}

/* Accusations go first, then the guilty buffer's origin, then changes, then the rest. */
static void explain(struct suspect *suspect, const struct work *work, struct arena *arena)
{
    const struct trace_values *guilty = suspect_guilty_values(suspect, work->index->incident);
    uint64_t address = guilty ? guilty->address : 0;
    if (!suspect_accusation(suspect))
        stale_graph_find(work, address, &suspect->findings, arena);
    finding_list neighbours = {0};
    neighbours_find(work, address, &neighbours, arena);
    size_t next = 0;
    for (; next < neighbours.count && finding_accuses(neighbours.items[next].kind); next++)
        (void)array_append(arena, &suspect->findings, neighbours.items[next]);
    if (guilty && !suspect_accusation(suspect))
        overrun_find(work, guilty, &suspect->findings, arena);
    if (guilty)
        origin_find(work, guilty, &suspect->findings, arena);
    changes_find(work, &suspect->findings, arena);
    for (; next < neighbours.count; next++)
        (void)array_append(arena, &suspect->findings, neighbours.items[next]);
}

/* A wait for a value can fault only by reading an address that is not there. */
static bool is_harmless_wait(const struct suspect *suspect, struct incident_index *index)
{
    if (suspect->signature->kind != GTRACE_KIND_WAIT_VALUE)
        return false;
    struct work work = work_of(index, suspect->operation, suspect->node);
    index_start_check(index);
    struct address_facts facts = work_address(&work, &(struct argument){.value = work.values[0]});
    return suspect_cannot_raise(suspect, index->incident) ||
           (facts.class == ADDRESS_LIVE && !facts.allocation->freed_by);
}

static void drop_harmless_waits(struct blame *blame, struct incident_index *index)
{
    size_t kept = 0;
    array_for_each(suspect, &blame->suspects) {
        if (!is_harmless_wait(suspect, index))
            blame->suspects.items[kept++] = *suspect;
    }
    blame->suspects.count = kept;
}

struct lead rank_suspects(struct blame *blame, const struct trace_incident *incident,
                          struct arena *arena)
{
    bool hang = incident_is_standstill(incident);
    struct incident_index *index = blame->index = incident_index_build(incident, arena);
    reruns_attach(blame, incident);
    if (index && !hang)
        drop_harmless_waits(blame, index);
    if (!index || !blame->suspects.count)
        return (struct lead){0};
    for (size_t i = 0; i < blame->suspects.count; i++) {
        struct suspect *suspect = &blame->suspects.items[i];
        suspect->work = work_of(index, suspect->operation, suspect->node);
        if (!hang && i < MAX_CHECKED)
            arguments_check(index, suspect->operation, suspect->node, &suspect->findings, arena);
        if (hang)
            weigh_for_hang(suspect, arena);
        else
            weigh_for_fault(suspect, incident, arena);
        if (suspect->from_device)
            add_clue(suspect, CLUE_FROM_DEVICE, arena);
    }
    qsort(blame->suspects.items, blame->suspects.count, sizeof(struct suspect), compare_suspects);

    struct lead lead = deciding_evidence(blame, incident);
    if (error_info(incident->error)->outside)
        return lead;
    for (size_t i = 0; i < blame->suspects.count && i < MAX_EXPLAINED; i++) {
        struct suspect *suspect = &blame->suspects.items[i];
        if (hang)
            changes_find(&suspect->work, &suspect->findings, arena);
        else
            explain(suspect, &suspect->work, arena);
    }
    return lead;
}
