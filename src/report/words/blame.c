#include "report/words/blame.h"

#include "analyze/incident/timing.h"
#include "support/words.h"

const char *clue_words(enum clue clue)
{
    static const char *const clues[] = {
        [CLUE_BAD_POINTER] = "it was given a bad pointer",
        [CLUE_FAILS_ALONE] = "it failed the same way when it was run again",
        [CLUE_FAILS_ON_STAND_INS] = "it failed when run without what was not saved",
        [CLUE_DOUBTFUL_POINTER] = "it may have been given a bad pointer",
        [CLUE_NAMED_BY_ASSERT] = "the assertion is in a function of its kernel's name",
        [CLUE_NEW_KERNEL] = "its kernel never ran before",
        [CLUE_NEW_SHAPE] = "its kernel never ran with this grid and block before",
        [CLUE_HAS_ASSERT] = "its kernel has an assert",
        [CLUE_FROM_DEVICE] =
            "it is in another graph, which the replay may have launched from the GPU",
        [CLUE_SEEMED_FINISHED] = "it seemed to finish, as a kernel can whose last store faults",
        [CLUE_JUST_ENQUEUED] = "it was enqueued when the GPU had probably stopped already",
        [CLUE_OTHER_GPU] = "it ran on another GPU than the one that showed the error",
        [CLUE_NO_ASSERT] = "its kernel has no assert",
        [CLUE_NOT_A_KERNEL] = "only a kernel can raise this error",
        [CLUE_FOLLOWER] = "it only waits for other work",
        [CLUE_WAITS_FOR_PEERS] = "it is a collective that had long been waiting for peers",
    };
    return clues[clue];
}

static const char *const reasons[] = {
    [REASON_NO_MEMORY] = "Memory ran out during the analysis, so the list may be incomplete",
    [REASON_PEER_ERROR] =
        ("This error can come from a bad access to another GPU's memory, but also from that "
         "GPU or the link to it"),
    [REASON_OUTSIDE_ERROR] =
        "This error comes from outside the program, so running work is not guilty of it",
    [REASON_SHARED_SERVER] = "Under MPS another process's fault ends this one's work too",
    [REASON_WORK_DROPPED] =
        "More work was unfinished than gtrace keeps, so some is missing from the list",
    [REASON_NO_MARKS] =
        "GTRACE_MARKERS is off, so any work that was not seen to finish could be the one",
    [REASON_DEVICE_LAUNCH] =
        "The replay may have launched another graph from the GPU, which gtrace cannot follow",
    [REASON_UNKNOWN_WORK] = "The only unfinished work is of a kind that gtrace cannot see into",
    [REASON_NOT_A_KERNEL] =
        "Only a kernel can raise this error, but the only unfinished work is not one",
    [REASON_NOT_ITS_ASSERTION] = "The only unfinished kernel cannot have printed the assertion",
    [REASON_NOT_ITS_INSTRUCTION] =
        "The only unfinished work does not hold the faulting instruction",
    [REASON_LONG_FINISHED] =
        "It holds the faulting instruction, but later work of its stream had finished",
    [REASON_LAUNCHES_KERNELS] =
        ("It is the only launch that was running, but it launches kernels from the GPU, "
         "and the cause may be in one of those"),
    [REASON_HOLDS_STREAM] = "It alone holds up a stalled stream",
    [REASON_RAN_ALONE] = "Nothing else could have been running when the GPU stopped",
    [REASON_HAS_INSTRUCTION] =
        "Of all that could have been running, it alone holds the faulting instruction",
    [REASON_HAS_ASSERTION] =
        "Of all that could have been running, it alone can have printed the assertion",
};

static const char *reason_words(enum reason reason, const struct blame *blame,
                                const struct trace_incident *incident, struct arena *arena)
{
    switch (reason) {
    case REASON_NO_FAILURE:
        return incident ? "No GPU work failed" : "No GPU work was seen to fail";
    case REASON_NOTHING_RAN:
        return incident_is_standstill(incident)
                   ? "The stalled streams only wait their turn behind other work"
                   : "No work of this process that can fault was running";
    case REASON_SEVERAL:
        return words_format(arena, "%s operations %s", words_count(arena, blame->suspects.count),
                            incident_is_standstill(incident) ? "hold up stalled streams"
                                                             : "could have been running");
    case REASON_UNRECOGNISED_CALL:
        return words_format(arena, "%s may have enqueued work that gtrace cannot see",
                            incident->unrecognised_call);
    case REASON_UNWATCHED:
        return words_format(
            arena,
            "gtrace could not look at the streams for the last %s, while the driver "
            "was busy with another call, so some of this work may have finished",
            words_duration(arena, incident->unwatched_ns));
    case REASON_LATE_LOOK:
        return words_format(
            arena,
            "gtrace could not look at the streams just before the error showed, so any "
            "work that it had not seen finish could be the one%s",
            blame->memory_markers_would_help ? " (GTRACE_MARKERS=memory does not depend on timing)"
                                             : "");
    case REASON_UNMARKED_GRAPH:
        return words_format(
            arena, "The graph has no markers%s, so any of its nodes could be the one",
            blame->unmarked_because ? words_format(arena, " (%s)", blame->unmarked_because) : "");
    default:
        return reasons[reason];
    }
}

static const char *lead_words(const struct blame *blame, struct arena *arena)
{
    switch (blame->lead.kind) {
    case LEAD_STANDS_OUT:
        return words_format(arena, "; the first stands out because %s",
                            clue_words(blame->lead.clue));
    case LEAD_NEXT_IS_LOWER:
        return words_format(arena, "; the next ranks lower because %s",
                            clue_words(blame->lead.clue));
    case LEAD_ONLY_IT_FAILED:
        return "; when they were run again, only the first failed";
    case LEAD_IT_FAILED_FIRST:
        return "; when they were run again, this one failed first";
    default:
        return blame->reason == REASON_SEVERAL ? "; nothing singles one out" : "";
    }
}

const char *blame_words(const struct blame *blame, const struct trace_incident *incident,
                        struct arena *arena)
{
    const char *text = reason_words(blame->reason, blame, incident, arena);
    if (blame->reason == REASON_NOTHING_RAN && blame->blind_spot)
        text =
            words_join(arena, text, ". ", reason_words(blame->blind_spot, blame, incident, arena));
    return words_format(arena, "%s%s.%s", text, lead_words(blame, arena),
                        blame->graph_markers_would_help
                            ? " GTRACE_GRAPH_STRIDE=1 tells a graph's nodes apart."
                            : "");
}
