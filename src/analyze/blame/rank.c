#include "analyze/blame/rank.h"

#include "analyze/blame/reruns.h"
#include "analyze/common/errors.h"
#include "analyze/common/names.h"
#include "analyze/common/words.h"
#include "analyze/findings/arguments.h"
#include "analyze/findings/changes.h"
#include "analyze/findings/neighbours.h"
#include "analyze/findings/origin.h"
#include "analyze/findings/stale_graph.h"
#include "analyze/incident/assertion.h"
#include "analyze/incident/collectives.h"
#include "analyze/incident/timing.h"
#include "analyze/values/suspicion.h"
#include "trace/lookup.h"

#include <stdlib.h>

enum {
    MAX_CHECKED = 2048,  /* suspects whose arguments are checked */
    MAX_EXPLAINED = 3,   /* suspects whose background is looked into */
    DECISIVE_LEAD = 10,  /* the lead in score that singles a suspect out */
    LONG_WAIT_MS = 1000, /* longer than a fault takes to show */
};

enum clue {
    CLUE_BAD_POINTER,
    CLUE_FAILS_ALONE,
    CLUE_FAILS_FIRST,
    CLUE_FAILS_ON_STAND_INS,
    CLUE_DOUBTFUL_POINTER,
    CLUE_NAMED_BY_ASSERT,
    CLUE_NEW_KERNEL,
    CLUE_NEW_SHAPE,
    CLUE_HAS_ASSERT,
    CLUE_FROM_DEVICE,
    CLUE_SEEMED_FINISHED,
    CLUE_JUST_ENQUEUED,
    CLUE_OTHER_GPU,
    CLUE_NO_ASSERT,
    CLUE_NOT_A_KERNEL,
    CLUE_FOLLOWER,
    CLUE_WAITS_FOR_PEERS,
};

static const struct {
    int score;
    const char *text;
} clues[] = {
    [CLUE_BAD_POINTER] = {200, "it was given a bad pointer"},
    [CLUE_FAILS_ALONE] = {150, "it failed the same way when it was run again"},
    [CLUE_FAILS_FIRST] = {150, NULL},
    [CLUE_FAILS_ON_STAND_INS] = {DECISIVE_LEAD - 1,
                                 "it failed when run without what was not saved"},
    [CLUE_DOUBTFUL_POINTER] = {50, "it may have been given a bad pointer"},
    [CLUE_NAMED_BY_ASSERT] = {40, "the assertion is in a function of its kernel's name"},
    [CLUE_NEW_KERNEL] = {15, "its kernel never ran before"},
    [CLUE_NEW_SHAPE] = {10, "its kernel never ran with this grid and block before"},
    [CLUE_HAS_ASSERT] = {4, "its kernel has an assert"},
    [CLUE_FROM_DEVICE] =
        {0, "it is in another graph, which the replay may have launched from the GPU"},
    [CLUE_SEEMED_FINISHED] = {-1, "it seemed to finish, as a kernel can whose last store faults"},
    [CLUE_JUST_ENQUEUED] = {-30, "it was enqueued when the GPU had probably stopped already"},
    [CLUE_OTHER_GPU] = {-40, "it ran on another GPU than the one that showed the error"},
    [CLUE_NO_ASSERT] = {-100, "its kernel has no assert"},
    [CLUE_NOT_A_KERNEL] = {-100, "only a kernel can raise this error"},
    [CLUE_FOLLOWER] = {-600, "it only waits for other work"},
    [CLUE_WAITS_FOR_PEERS] = {-500, "it is a collective that had long been waiting for peers"},
};

static void add_clue(struct suspect *suspect, enum clue clue, struct arena *arena)
{
    suspect->score += clues[clue].score;
    if (clues[clue].text)
        (void)array_append(arena, &suspect->evidence, clues[clue].text);
}

bool suspect_cannot_raise(const struct suspect *suspect, const struct trace_incident *incident)
{
    uint32_t kind = suspect->signature->kind;
    return error_info(incident->error)->kernels_only && kind != GTRACE_KIND_LAUNCH &&
           kind != GTRACE_KIND_GRAPH_LAUNCH && kind != GTRACE_KIND_UNKNOWN;
}

bool work_waits_for_peers(const struct trace_dictionary *dictionary,
                          const struct trace_signature *signature)
{
    return name_waits_for_peers(trace_kernel(dictionary, signature->kernel)->name);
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
    uint32_t novelty = suspect->node ? 0 : suspect->operation->novelty;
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
        add_clue(suspect, CLUE_FAILS_FIRST, arena);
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

static const char *describe_wait(const struct suspect *suspect,
                                 const struct trace_incident *incident, struct arena *arena)
{
    if (!name_is_collective(trace_kernel(&incident->dictionary, suspect->signature->kernel)->name))
        return "This kernel is waiting for peers: it ends only when every rank has joined.";
    uint64_t group = suspect->node ? 0 : collective_group_of(incident, suspect->operation);
    array_for_each(communicator, &incident->communicators) {
        array_for_each(call, &communicator->calls) {
            if (group && call->group == group)
                return words_format(arena, "This NCCL kernel is waiting for peers, in %s.",
                                    collective_words(call, arena));
        }
    }
    return "This NCCL kernel is waiting for peers: it ends only when every rank has joined.";
}

static void weigh_for_hang(struct suspect *suspect, const struct trace_incident *incident,
                           struct arena *arena)
{
    static const char *const waits[] = {
        [GTRACE_KIND_WAIT_VALUE] = "It waits for a value in memory that nothing has written.",
        [GTRACE_KIND_HOST_FUNCTION] = "The stream waits for a host function to return.",
        [GTRACE_KIND_WAIT_EVENT] = "It waits for an event, behind work on another stream.",
    };
    uint32_t kind = suspect->signature->kind;
    const char *text = kind < COUNT_OF(waits) ? waits[kind] : NULL;
    if (work_waits_for_peers(&incident->dictionary, suspect->signature)) {
        text = describe_wait(suspect, incident, arena);
        add_clue(suspect, CLUE_WAITS_FOR_PEERS, arena);
    } else if (kind == GTRACE_KIND_WAIT_EVENT) {
        add_clue(suspect, CLUE_FOLLOWER, arena);
    }
    if (text)
        finding_add(&suspect->findings, FINDING_WAITING, false, text, arena);
}

/* Most faults come early in a kernel, so of two streams the one that moved last goes first. */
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
        return a->operation < b->operation ? -1 : 1;
    return ((uintptr_t)a->node > (uintptr_t)b->node) - ((uintptr_t)a->node < (uintptr_t)b->node);
}

static const char *deciding_evidence(const struct blame *blame,
                                     const struct trace_incident *incident, struct arena *arena)
{
    const struct suspect *first = &blame->suspects.items[0];
    int runner_up_score = blame->suspects.count > 1 ? first[1].score : 0;
    if (first->score - runner_up_score < DECISIVE_LEAD ||
        (incident->kind == GTRACE_INCIDENT_FAULT && first->score < 0))
        return NULL;
    if (first->score >= DECISIVE_LEAD && first->evidence.count &&
        (runner_up_score >= 0 || first->findings.count))
        return words_format(arena, "the first stands out because %s", first->evidence.items[0]);
    if (blame->suspects.count < 2 || !first[1].evidence.count)
        return NULL;
    return words_format(arena, "the next ranks lower because %s",
                        first[1].evidence.items[first[1].evidence.count - 1]);
}

/* Accusations go first, then the guilty buffer's origin, then changes, then the rest. */
static void explain(struct suspect *suspect, const struct work *work, struct arena *arena)
{
    const struct trace_values *guilty =
        suspect->rerun ? values_most_guilty(suspect->rerun, work->index->incident->error) : NULL;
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

const char *rank_suspects(struct blame *blame, const struct trace_incident *incident,
                          struct arena *arena)
{
    bool hang = incident_is_standstill(incident);
    struct incident_index *index = incident_index_build(incident, arena);
    if (index && !hang)
        drop_harmless_waits(blame, index);
    if (!blame->suspects.count)
        return NULL;
    reruns_attach(blame, incident);
    for (size_t i = 0; i < blame->suspects.count; i++) {
        struct suspect *suspect = &blame->suspects.items[i];
        if (index && !hang && i < MAX_CHECKED)
            arguments_check(index, suspect->operation, suspect->node, &suspect->findings, arena);
        (hang ? weigh_for_hang : weigh_for_fault)(suspect, incident, arena);
        if (suspect->from_device)
            add_clue(suspect, CLUE_FROM_DEVICE, arena);
    }
    qsort(blame->suspects.items, blame->suspects.count, sizeof(struct suspect), compare_suspects);
    const char *evidence = deciding_evidence(blame, incident, arena);
    if (!index || error_info(incident->error)->outside)
        return evidence;
    for (size_t i = 0; i < blame->suspects.count && i < MAX_EXPLAINED; i++) {
        struct suspect *suspect = &blame->suspects.items[i];
        struct work work = work_of(index, suspect->operation, suspect->node);
        if (hang)
            changes_find(&work, &suspect->findings, arena);
        else
            explain(suspect, &work, arena);
    }
    return evidence;
}
