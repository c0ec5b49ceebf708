#include "analyze/blame/blame.h"

#include "analyze/blame/candidates.h"
#include "analyze/blame/rank.h"
#include "analyze/blame/reruns.h"
#include "analyze/common/errors.h"
#include "analyze/common/words.h"
#include "analyze/incident/assertion.h"
#include "analyze/incident/fault.h"
#include "analyze/incident/timing.h"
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

/* Why the cause may be something that is in no list, or NULL. */
static const char *blind_spot(const struct trace_incident *incident, struct arena *arena)
{
    if (incident->error == ERROR_CONTAINED)
        return "This error can come from a bad access to another GPU's memory, but also from that "
               "GPU or the link to it";
    if (error_info(incident->error)->outside)
        return "This error comes from outside the program, so running work is not guilty of it";
    if (incident->shared_server && incident->kind == GTRACE_INCIDENT_FAULT)
        return "Under MPS another process's fault ends this one's work too";
    if (incident->unrecognised_call)
        return words_format(arena, "%s may have enqueued work that gtrace cannot see",
                            incident->unrecognised_call);
    array_for_each(stream, &incident->streams) {
        if (stream->dropped)
            return "More work was unfinished than gtrace keeps, so some is missing from the list";
    }
    return NULL;
}

static const char *poll_delay(const struct trace_incident *incident, enum gtrace_markers markers,
                              struct arena *arena)
{
    bool has_remedy = markers == GTRACE_MARKERS_EVENTS && incident->suits_memory_markers;
    return words_format(arena,
                        "gtrace could not look at the streams just before the error showed, so any "
                        "work that it had not seen finish could be the one%s",
                        has_remedy ? " (GTRACE_MARKERS=memory does not depend on timing)" : "");
}

/* Why the list cannot be narrowed to what was really running, or NULL. */
static const char *blur(const struct blame *blame, const struct trace_incident *incident,
                        enum gtrace_markers markers, const struct doubts *doubts,
                        struct arena *arena)
{
    if (markers == GTRACE_MARKERS_OFF)
        return "GTRACE_MARKERS is off, so any work that was not seen to finish could be the one";
    if (incident_was_unwatched(incident))
        return words_format(
            arena,
            "gtrace could not look at the streams for the last %s, while the driver "
            "was busy with another call, so some of this work may have finished",
            words_duration(arena, incident->unwatched_ns));
    if (doubts->late)
        return poll_delay(incident, markers, arena);
    if (doubts->device_launch)
        return "The replay may have launched another graph from the GPU, which gtrace cannot "
               "follow";
    if (!doubts->unmarked_graph || (blame->suspects.count == 1 && blame->suspects.items[0].node))
        return NULL;
    if (!doubts->unmarked_because)
        return "The graph has no markers, so any of its nodes could be the one";
    return words_format(arena,
                        "The graph has no markers (%s), so any of its nodes could be the one",
                        doubts->unmarked_because);
}

/* Why a sole suspect is not certain, or NULL. */
static const char *misfit(const struct blame *blame, const struct trace_incident *incident,
                          const struct doubts *doubts)
{
    if (blame->suspects.count > 1)
        return NULL;
    if (doubts->unknown_work)
        return "The only unfinished work is of a kind that gtrace cannot see into";
    if (suspect_cannot_raise(&blame->suspects.items[0], incident))
        return "Only a kernel can raise this error, but the only unfinished work is not one";
    if (!assertion_fits(incident, blame->suspects.items[0].signature))
        return "The only unfinished kernel cannot have printed the assertion";
    if (!instruction_fits(incident, blame->suspects.items[0].signature))
        return "The only unfinished work does not hold the faulting instruction";
    if (doubts->long_finished)
        return "It holds the faulting instruction, but later work of its stream had finished";
    return NULL;
}

static void conclude(struct blame *blame, enum confidence confidence, const char *reason,
                     const char *evidence, struct arena *arena)
{
    blame->confidence = confidence;
    blame->why = evidence ? words_format(arena, "%s; %s.", reason, evidence)
                          : words_format(arena, "%s.", reason);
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

static const char *proof_of(const struct trace_incident *incident, bool by_record)
{
    if (incident_is_standstill(incident))
        return "It alone holds up a stalled stream";
    if (!by_record)
        return "Nothing else could have been running when the GPU stopped";
    return incident->fault.kernel
               ? "Of all that could have been running, it alone holds the faulting instruction"
               : "Of all that could have been running, it alone can have printed the assertion";
}

static void judge(struct blame *blame, const struct trace_incident *incident,
                  enum gtrace_markers markers, struct arena *arena)
{
    struct doubts doubts = candidates_find(blame, incident, markers, true, arena);
    bool narrowed = keep_those_that_fit(blame, incident);
    const char *evidence = rank_suspects(blame, incident, arena);
    const char *unseen = blind_spot(incident, arena);
    bool hang = incident_is_standstill(incident);
    size_t count = blame->suspects.count;
    if (!count) {
        const char *idle = hang ? "The stalled streams only wait their turn behind other work"
                                : "No work of this process that can fault was running";
        conclude(blame, CONFIDENCE_NONE,
                 unseen ? words_format(arena, "%s. %s", idle, unseen) : idle, NULL, arena);
        return;
    }
    /* A late look or an unmarked graph only makes the list longer, and the record shortened it. */
    bool by_record = narrowed && count == 1 && !doubts.device_launch &&
                     blame->suspects.items[0].signature->kind == GTRACE_KIND_LAUNCH;
    const char *limit =
        unseen || by_record ? unseen : blur(blame, incident, markers, &doubts, arena);
    /* A rerun makes up for a list that is too long, but not for one that may lack the cause. */
    const char *rerun = unseen || doubts.device_launch ? NULL : reruns_single_out(blame, incident);
    if (!limit)
        limit = misfit(blame, incident, &doubts);
    if (limit && rerun && count == 1) {
        conclude(blame, CONFIDENCE_LIKELY, limit, NULL, arena);
    } else if (limit && rerun) {
        conclude(
            blame, CONFIDENCE_LIKELY,
            words_format(arena, "%s operations could have been running", words_count(arena, count)),
            rerun, arena);
    } else if (limit) {
        bool ranked = count > 1 && !error_info(incident->error)->outside;
        conclude(blame, CONFIDENCE_RANGE, limit, ranked ? evidence : NULL, arena);
    } else if (count == 1 && launches_kernels(incident, blame->suspects.items)) {
        conclude(blame, CONFIDENCE_LIKELY,
                 "It is the only launch that was running, but it launches kernels from the GPU, "
                 "and the cause may be in one of those",
                 NULL, arena);
    } else if (count == 1) {
        blame->rests_on_freeze = !hang && needs_freeze(incident, markers);
        conclude(blame, CONFIDENCE_EXACT, proof_of(incident, by_record), NULL, arena);
    } else {
        const char *several =
            words_format(arena, "%s operations %s", words_count(arena, count),
                         hang ? "hold up stalled streams" : "could have been running");
        evidence = rerun ? rerun : evidence;
        conclude(blame, evidence ? CONFIDENCE_LIKELY : CONFIDENCE_RANGE, several,
                 evidence ? evidence : "nothing singles one out", arena);
    }
}

void blame_incident(struct blame *blame, const struct trace_incident *incident,
                    enum gtrace_markers markers, struct arena *arena)
{
    *blame = (struct blame){.why = "No GPU work failed."};
    if (incident->withdrawn_ns ||
        (incident->kind != GTRACE_INCIDENT_FAULT && !incident_is_standstill(incident)))
        return;
    judge(blame, incident, markers, arena);
    if (markers_would_help(blame) && !reruns_single_out(blame, incident))
        blame->why = words_format(arena, "%s GTRACE_GRAPH_STRIDE=1 tells a graph's nodes apart.",
                                  blame->why);
    if (arena->failed) {
        blame->confidence = blame->suspects.count ? CONFIDENCE_RANGE : CONFIDENCE_NONE;
        blame->why = "Memory ran out during the analysis, so the list may be incomplete.";
    }
}
