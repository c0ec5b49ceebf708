#include "report/words/postmortem.h"

#include "analyze/blame/reruns.h"
#include "analyze/common/names.h"
#include "support/demangle.h"
#include "support/words.h"

#include <inttypes.h>
#include <string.h>

static const char *failure_words(const struct trace_rerun *rerun,
                                 const struct trace_incident *incident, struct arena *arena)
{
    if (rerun_matches(rerun, incident))
        return rerun->alone.error == incident->error ? "the same way" : "on that assertion";
    if (attempt_matches(rerun->alone, incident) && rerun->assertion.condition)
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

const char *postmortem_remark(const struct diagnosis *diagnosis, struct arena *arena)
{
    if (diagnosis->verdict != VERDICT_FAULT)
        return NULL;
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
    if (!reruns_all_passed(blame))
        return NULL;
    return words_format(arena,
                        "%s points to a race, to data that changed after it was read, or to the "
                        "hardware.",
                        blame->confidence == CONFIDENCE_EXACT
                            ? "Run again from the saved memory, it did not fail. That"
                            : "No suspect failed again, which");
}

enum {
    MAX_CONDITION_SHOWN = 400
};

static const char *assertion_sentence(const struct trace_assertion *message, struct arena *arena)
{
    const char *text = words_format(
        arena, "Assertion `%.*s%s` failed at %s:%" PRIu32 ", in block %s, thread %s",
        MAX_CONDITION_SHOWN, message->condition,
        strlen(message->condition) > MAX_CONDITION_SHOWN ? "..." : "", name_of_file(message->file),
        message->line, words_index(arena, message->block), words_index(arena, message->thread));
    if (message->threads > 1)
        text = words_format(
            arena, "%s and %s", text,
            words_counted(arena, message->threads - 1, "other thread", "other threads"));
    if (message->others)
        text = words_format(arena, "%s; the driver also printed %s", text,
                            words_counted(arena, message->others, "line for another assertion",
                                          "lines for other assertions"));
    return words_format(arena, "%s.", text);
}

const char *assertion_words(const struct diagnosis *diagnosis, struct arena *arena)
{
    if (!diagnosis->assertion)
        return NULL;
    const char *caveat = "";
    if (diagnosis->assertion_is_from_rerun)
        caveat = " The driver printed this when the kernel was run again.";
    else if (diagnosis->verdict == VERDICT_HANG)
        caveat = " The driver printed this but returned no error.";
    else if (diagnosis->incident->error != ERROR_ASSERT)
        caveat =
            " The driver printed this but returned another error, so there may be two failures.";
    return words_format(arena, "%s%s", assertion_sentence(diagnosis->assertion, arena), caveat);
}
