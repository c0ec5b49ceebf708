#include "analyze/diagnosis/postmortem.h"

#include "analyze/blame/reruns.h"
#include "analyze/common/words.h"
#include "support/demangle.h"
#include "support/shell.h"

#include <inttypes.h>

const char *rerun_verdict(const struct trace_rerun *rerun, const struct trace_incident *incident)
{
    static const char *const names[] = {
        [GTRACE_OUTCOME_NOT_RUN] = "not-run",
        [GTRACE_OUTCOME_PASSED] = "passed",
        [GTRACE_OUTCOME_FAILED] = "other-failure",
        [GTRACE_OUTCOME_TIMED_OUT] = "timed-out",
    };
    if (rerun->obstacle)
        return "not-replayable";
    if (rerun_matches(rerun, incident))
        return "reproduced";
    if (!rerun->alone.outcome && rerun->in_order.outcome == GTRACE_OUTCOME_PASSED)
        return names[GTRACE_OUTCOME_PASSED];
    return names[rerun->alone.outcome];
}

static const char *failure_words(const struct trace_rerun *rerun,
                                 const struct trace_incident *incident, struct arena *arena)
{
    if (rerun_matches(rerun, incident))
        return "the same way";
    if (attempt_matches(rerun->alone, incident))
        return "with another assertion";
    if (rerun->alone.error == incident->error)
        return incident->fault.pc ? "with the same error, but at another instruction"
                                  : "with the same error, but at another address";
    return words_format(arena, "with another error: %s (CUDA error %" PRIu32 ")",
                        error_info(rerun->alone.error)->words, rerun->alone.error);
}

const char *rerun_sentence(const struct trace_rerun *rerun, const struct trace_incident *incident,
                           struct arena *arena)
{
    if (rerun->obstacle)
        return words_format(arena, "Not replayable: %s.%s", rerun->obstacle,
                            rerun_matches(rerun, incident)
                                ? " Run without what is missing, it ends with the same error."
                                : "");
    switch (rerun->alone.outcome) {
    case GTRACE_OUTCOME_FAILED:
        return words_format(arena, "Run again from the saved memory, it fails %s.",
                            failure_words(rerun, incident, arena));
    case GTRACE_OUTCOME_PASSED:
        return "Run again from the saved memory, it did not fail.";
    case GTRACE_OUTCOME_TIMED_OUT:
        return "Run again from the saved memory, it had not ended by its deadline.";
    default:
        return NULL;
    }
}

const char *instruction_sentence(const struct trace_instruction *instruction, struct arena *arena)
{
    if (!instruction->exception)
        return NULL;
    const char *text = words_format(arena, "That run stopped on %s", instruction->exception);
    if (instruction->threads)
        text = words_format(arena, "%s in block %s, %s %s", text,
                            words_index(arena, instruction->block),
                            instruction->threads > 1 ? "in the warp of thread" : "thread",
                            words_index(arena, instruction->thread));
    if (instruction->frames.count)
        return words_format(arena, "%s, at", text);
    if (!instruction->function)
        return words_format(arena, "%s.", text);
    return words_format(arena, "%s, at %s+0x%" PRIx64 ", which has no line information.", text,
                        name_short_function(arena, instruction->function), instruction->offset);
}

static bool none_failed_again(const struct blame *blame)
{
    array_for_each(suspect, &blame->suspects) {
        const struct trace_rerun *rerun = suspect->rerun;
        if (!rerun || rerun->obstacle || rerun->alone.outcome != GTRACE_OUTCOME_PASSED ||
            rerun->in_order.outcome == GTRACE_OUTCOME_FAILED)
            return false;
    }
    return blame->suspects.count > 0;
}

static const char *postmortem_remark(const struct diagnosis *diagnosis, struct arena *arena)
{
    const struct trace_postmortem *postmortem = &diagnosis->incident->postmortem;
    const struct blame *blame = &diagnosis->blame;
    const struct trace_rerun *first = blame->suspects.count ? blame->suspects.items->rerun : NULL;
    bool has_results = first && (first->values.count || first->alone.outcome);
    if (postmortem->lacked_room && postmortem->capsule && !(first && first->alone.outcome))
        return "Nothing was run again: the GPU had too little free memory. Once the job has ended, "
               "gtrace replay can do that.";
    if (postmortem->trouble)
        return words_format(arena, "%s: %s.",
                            !has_results           ? "No values were read"
                            : first->alone.outcome ? "The post-mortem did not finish"
                                                   : "Nothing was run again",
                            postmortem->trouble);
    if (first && first->obstacle && blame->confidence == CONFIDENCE_RANGE &&
        !rerun_matches(first, diagnosis->incident))
        return words_format(arena, "The first suspect is not replayable: %s.", first->obstacle);
    if (!none_failed_again(blame))
        return NULL;
    return words_format(arena,
                        "%s points to a race, to data that changed after it was read, or to the "
                        "hardware.",
                        blame->confidence == CONFIDENCE_EXACT ? "That it did not fail again"
                                                              : "No suspect failed again, which");
}

static const char *replay_command(const struct diagnosis *diagnosis, struct arena *arena)
{
    const struct suspect *first = diagnosis->blame.suspects.items;
    const char *capsule = diagnosis->incident->postmortem.capsule;
    if (!capsule || !diagnosis->blame.suspects.count ||
        !rerun_reproduces(first->rerun, diagnosis->incident) || first->rerun->exceeds_capsule)
        return NULL;
    CLEANUP(buffer_deinit) struct buffer command = {0};
    buffer_printf(&command, "gtrace replay ");
    if (diagnosis->blame.suspects.count > 1)
        buffer_printf(&command, "--launch %" PRIu64 " ", first->launch);
    if (diagnosis->blame.suspects.count > 1 && first->node)
        buffer_printf(&command, "--node %" PRIu32 " ", first->node->number);
    buffer_printf(&command, "%s", *capsule == '-' ? "./" : "");
    shell_append_word(&command, capsule);
    return command.failed ? NULL : arena_strdup(arena, buffer_text(&command));
}

void diagnose_postmortem(struct diagnosis *diagnosis, struct arena *arena)
{
    const struct trace_incident *incident = diagnosis->incident;
    const struct blame *blame = &diagnosis->blame;
    const struct trace_rerun *first =
        blame->confidence >= CONFIDENCE_LIKELY ? blame->suspects.items->rerun : NULL;
    if (incident->assertion.condition) {
        diagnosis->assertion = &incident->assertion;
    } else if (first && rerun_reproduces(first, incident) && first->assertion.condition) {
        diagnosis->assertion = &first->assertion;
        diagnosis->assertion_is_from_rerun = true;
    }
    diagnosis->postmortem_remark = postmortem_remark(diagnosis, arena);
    diagnosis->replay_command = replay_command(diagnosis, arena);
}
