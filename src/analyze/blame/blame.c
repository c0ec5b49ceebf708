/*
 * The confidence rule. The candidates are the work that nothing proves finished or not started. The
 * verdict is exact only if one is left, the cause must be in the list, and that one fits the error.
 * Evidence and reruns can put one of several first, which makes it likely and never more.
 */
#include "analyze/blame/blame.h"

#include "analyze/blame/candidates.h"
#include "analyze/blame/rank.h"
#include "analyze/blame/reruns.h"
#include "analyze/incident/assertion.h"
#include "analyze/incident/fault.h"
#include "analyze/incident/timing.h"
#include "trace/errors.h"
#include "trace/lookup.h"

const char *confidence_name(enum confidence confidence)
{
    static const char *const names[] = {
        [CONFIDENCE_NONE] = "none",
        [CONFIDENCE_RANGE] = "range",
        [CONFIDENCE_LIKELY] = "likely",
        [CONFIDENCE_EXACT] = "exact",
    };
    return names[confidence];
}

static enum reason why_cause_may_be_unlisted(const struct trace_incident *incident)
{
    if (incident->error == ERROR_CONTAINED)
        return REASON_PEER_ERROR;
    if (error_info(incident->error)->outside)
        return REASON_OUTSIDE_ERROR;
    if (incident->shared_server && incident->kind == GTRACE_INCIDENT_FAULT)
        return REASON_SHARED_SERVER;
    if (incident->unrecognised_call)
        return REASON_UNRECOGNISED_CALL;
    array_for_each(stream, &incident->streams) {
        if (stream->dropped)
            return REASON_WORK_DROPPED;
    }
    return 0;
}

static enum reason why_list_is_too_long(const struct blame *blame,
                                        const struct trace_incident *incident,
                                        enum gtrace_markers markers, const struct doubts *doubts)
{
    if (markers == GTRACE_MARKERS_OFF)
        return REASON_NO_MARKS;
    if (incident_was_unwatched(incident))
        return REASON_UNWATCHED;
    if (doubts->late)
        return REASON_LATE_LOOK;
    if (doubts->device_launch)
        return REASON_DEVICE_LAUNCH;
    bool is_one_node = blame->suspects.count == 1 && blame->suspects.items[0].node;
    return doubts->unmarked_graph && !is_one_node ? REASON_UNMARKED_GRAPH : 0;
}

static enum reason why_sole_suspect_is_unsure(const struct blame *blame,
                                              const struct trace_incident *incident,
                                              const struct doubts *doubts)
{
    if (blame->suspects.count > 1)
        return 0;
    if (doubts->unknown_work)
        return REASON_UNKNOWN_WORK;
    if (suspect_cannot_raise(&blame->suspects.items[0], incident))
        return REASON_NOT_A_KERNEL;
    if (!assertion_fits(incident, blame->suspects.items[0].signature))
        return REASON_NOT_ITS_ASSERTION;
    if (!instruction_fits(incident, blame->suspects.items[0].signature))
        return REASON_NOT_ITS_INSTRUCTION;
    return doubts->long_finished ? REASON_LONG_FINISHED : 0;
}

static void conclude(struct blame *blame, enum confidence confidence, enum reason reason,
                     struct lead lead)
{
    blame->confidence = confidence;
    blame->reason = reason;
    blame->lead = lead;
}

static bool launches_kernels(const struct trace_incident *incident, const struct suspect *suspect)
{
    return trace_kernel(&incident->dictionary, suspect->signature->kernel)->launches_kernels;
}

/*
 * Keeps those that fit the assert's message and the faulting instruction. If none does, the list is
 * in doubt and stays whole. True if any was dropped.
 */
static bool keep_those_that_fit(struct blame *blame, const struct trace_incident *incident)
{
    size_t kept = 0, before = blame->suspects.count;
    array_for_each(suspect, &blame->suspects) {
        if (assertion_fits(incident, suspect->signature) &&
            instruction_fits(incident, suspect->signature))
            blame->suspects.items[kept++] = *suspect;
    }
    blame->suspects.count = kept ? kept : before;
    return blame->suspects.count < before;
}

static bool needs_freeze(const struct trace_incident *incident, enum gtrace_markers markers)
{
    CLEANUP(arena_deinit) struct arena scratch = {0};
    struct blame without = {0};
    candidates_find(&without, incident, markers, false, &scratch);
    keep_those_that_fit(&without, incident);
    return without.suspects.count != 1;
}

/* Whether the list has several nodes of a graph that could have had a marker after each. */
static bool markers_would_help(const struct blame *blame)
{
    const struct trace_graph *seen = NULL;
    array_for_each(suspect, &blame->suspects) {
        if (suspect->node && suspect->graph == seen)
            return true;
        if (suspect->node && suspect->graph->markable)
            seen = suspect->graph;
    }
    return false;
}

static enum reason proof_of(const struct trace_incident *incident, bool by_record)
{
    if (incident_is_standstill(incident))
        return REASON_HOLDS_STREAM;
    if (!by_record)
        return REASON_RAN_ALONE;
    return incident->fault.kernel ? REASON_HAS_INSTRUCTION : REASON_HAS_ASSERTION;
}

static void judge(struct blame *blame, const struct trace_incident *incident,
                  enum gtrace_markers markers, struct arena *arena)
{
    const struct lead none = {0};
    struct doubts doubts = candidates_find(blame, incident, markers, true, arena);
    bool narrowed = keep_those_that_fit(blame, incident);
    struct lead evidence = rank_suspects(blame, incident, arena);
    enum reason unseen = blame->blind_spot = why_cause_may_be_unlisted(incident);
    size_t count = blame->suspects.count;
    blame->unmarked_because = doubts.unmarked_because;
    if (!count) {
        conclude(blame, CONFIDENCE_NONE, REASON_NOTHING_RAN, none);
        return;
    }

    /* A late look or an unmarked graph only makes the list longer, and the record shortened it. */
    bool by_record = narrowed && count == 1 && !doubts.device_launch &&
                     blame->suspects.items[0].signature->kind == GTRACE_KIND_LAUNCH;
    enum reason limit =
        unseen || by_record ? unseen : why_list_is_too_long(blame, incident, markers, &doubts);
    /* A rerun makes up for a list that is too long, but not for one that may lack the cause. */
    struct lead rerun = unseen || doubts.device_launch ? none : reruns_single_out(blame, incident);
    if (!limit)
        limit = why_sole_suspect_is_unsure(blame, incident, &doubts);

    if (limit && !rerun.kind) {
        bool ranked = count > 1 && !error_info(incident->error)->outside;
        conclude(blame, CONFIDENCE_RANGE, limit, ranked ? evidence : none);
    } else if (count > 1) {
        evidence = rerun.kind ? rerun : evidence;
        conclude(blame, evidence.kind ? CONFIDENCE_LIKELY : CONFIDENCE_RANGE, REASON_SEVERAL,
                 evidence);
    } else if (limit || launches_kernels(incident, blame->suspects.items)) {
        conclude(blame, CONFIDENCE_LIKELY, limit ? limit : REASON_LAUNCHES_KERNELS, none);
    } else {
        blame->rests_on_freeze =
            !incident_is_standstill(incident) && needs_freeze(incident, markers);
        conclude(blame, CONFIDENCE_EXACT, proof_of(incident, by_record), none);
    }
}

void blame_incident(struct blame *blame, const struct trace_incident *incident,
                    enum gtrace_markers markers, struct arena *arena)
{
    *blame = (struct blame){0};
    if (incident->withdrawn_ns ||
        (incident->kind != GTRACE_INCIDENT_FAULT && !incident_is_standstill(incident)))
        return;
    judge(blame, incident, markers, arena);
    blame->memory_markers_would_help =
        markers == GTRACE_MARKERS_EVENTS && incident->suits_memory_markers;
    blame->graph_markers_would_help =
        markers_would_help(blame) && !reruns_single_out(blame, incident).kind;
    if (arena->failed)
        conclude(blame, blame->suspects.count ? CONFIDENCE_RANGE : CONFIDENCE_NONE,
                 REASON_NO_MEMORY, (struct lead){0});
}
