#include "report/words/verdict.h"

#include "analyze/common/frames.h"
#include "analyze/incident/collectives.h"
#include "analyze/incident/timing.h"
#include "report/words/ending.h"
#include "report/words/nans.h"
#include "report/words/rejection.h"
#include "report/words/things.h"
#include "support/words.h"
#include "trace/lookup.h"

#include <inttypes.h>

const char *reporter_words(const struct diagnosis *diagnosis, struct arena *arena)
{
    const struct trace_incident *incident = diagnosis->incident;
    if (diagnosis->verdict != VERDICT_FAULT)
        return NULL;
    const struct trace_operation *reporter = &incident->reported_by;
    if (!reporter->signature)
        return "Found by gtrace before any call of the program returned the error";
    const char *call = trace_signature(&incident->dictionary, reporter->signature)->call;
    call = call ? call : "a driver call";
    array_for_each(suspect, &diagnosis->blame.suspects) {
        if (suspect->operation->id == reporter->id)
            return words_format(arena, "Reported by %s, the call that enqueued a suspect", call);
    }
    uint64_t launch = diagnosis->culprit ? diagnosis->culprit->launch : 0;
    const char *delay = "";
    if (launch && incident->launches_when_reported > launch)
        delay = words_counted(arena, incident->launches_when_reported - launch, "launch later ",
                              "launches later ");
    return words_format(arena, "Reported %sby %s, which is not at fault", delay, call);
}

static const char *hang_headline(const struct diagnosis *diagnosis, struct arena *arena)
{
    const struct trace_incident *incident = diagnosis->incident;
    const struct suspect *first =
        diagnosis->blame.suspects.count ? diagnosis->blame.suspects.items : NULL;
    uint64_t stalled_ns =
        first && first->stalled_ns ? first->stalled_ns : incident->hang_threshold_ns;
    bool collective = first && work_waits_for_peers(&incident->dictionary, first->signature);
    const char *what = collective ? "waiting for peers" : "a stream made no progress";
    if (incident_was_unwatched(incident))
        what = "a stream was not seen to move";
    return words_format(arena, "Hang: %s for %s, %s into the run", what,
                        words_duration(arena, stalled_ns),
                        words_duration(arena, incident->time_ns));
}

static const char *gap_headline(const struct diagnosis *diagnosis, struct arena *arena)
{
    static const char *const gaps[] = {
        [GAP_NOT_TRACED] =
            "gtrace could not trace all of the run, so a failure may have gone unseen",
        [GAP_STILL_RUNNING] =
            "the process is still running, and no sticky error has been seen so far",
        [GAP_CUT_OFF] = "the trace is cut off or damaged, and no sticky error is in what remains",
        [GAP_NO_EXIT] =
            "the process stopped without a normal exit, and no sticky error was seen before",
    };
    if (diagnosis->gap == GAP_LOST_FAULT)
        return words_format(
            arena, "Incomplete: a call returned %s, but the record of the fault is missing",
            diagnosis->lost_error->name);
    return words_format(arena, "Incomplete: %s", gaps[diagnosis->gap]);
}

const char *diagnosis_headline(const struct diagnosis *diagnosis, struct arena *arena)
{
    const struct trace_incident *incident = diagnosis->incident;
    if (rejection_is_headline(diagnosis))
        return rejection_words_of(diagnosis, arena).headline;
    if (nan_is_headline(diagnosis))
        return nan_headline(diagnosis, arena);
    const char *ending =
        verdict_is_failure(diagnosis->verdict) ? NULL : ending_headline(diagnosis, arena);
    if (ending)
        return ending;
    switch (diagnosis->verdict) {
    case VERDICT_FAULT:
        return words_format(arena, "%s (CUDA error %" PRIu32 ") %s into the run",
                            words_capital(arena, diagnosis->error->words), incident->error,
                            words_duration(arena, incident->time_ns));
    case VERDICT_HANG:
        return hang_headline(diagnosis, arena);
    case VERDICT_CRASH:
        return words_format(arena, "Host crash (%s) in %s, %s into the run",
                            words_signal(arena, incident->signal),
                            words_thread(arena, &incident->dictionary, incident->signal_thread),
                            words_duration(arena, incident->time_ns));
    case VERDICT_INCOMPLETE:
        return gap_headline(diagnosis, arena);
    default:
        if (diagnosis->out_of_memory == OUT_OF_MEMORY_YES)
            return words_format(arena, "Out of memory %s into the run; no sticky error was seen",
                                words_duration(arena, diagnosis->facts.summary->refusal.time_ns));
        return words_format(arena, "Clean: no sticky error was seen in %s",
                            words_duration(arena, diagnosis->facts.status.time_ns));
    }
}

static const char *hang_fate(const struct trace_facts *facts)
{
    if (facts->incident->cancelled_ns)
        return "The program then cancelled the collective, as a watchdog does at its time-out.";
    if (facts->running)
        return "The process is still running. If the stream moves on, this is withdrawn.";
    return facts->status.ended ? "The process exited before the stream was seen to move on."
                               : "The process was stopped before the stream was seen to move on.";
}

static const char *kernels_at_crash(const struct diagnosis *diagnosis, struct arena *arena)
{
    uint64_t unfinished = 0;
    array_for_each(stream, &diagnosis->incident->streams)
        unfinished += stream->pending.count + stream->dropped;
    if (tracing_had_stopped(&diagnosis->facts))
        return "gtrace had stopped tracing, so a kernel may have failed unseen.";
    if (!unfinished)
        return "No kernel had failed: all GPU work had finished.";
    return words_format(arena, "No kernel had failed, though %s not yet seen to finish.",
                        words_counted(arena, unfinished, "operation was", "operations were"));
}

/* NULL if the host may touch it. */
static const char *crashed_on_words(const struct diagnosis *diagnosis, struct arena *arena)
{
    const struct trace_dictionary *dictionary = &diagnosis->incident->dictionary;
    const struct trace_allocation *allocation = diagnosis->crashed_on;
    const struct trace_tensor *tensor = diagnosis->crashed_on_tensor;
    const struct trace_signature *owner = trace_signature(dictionary, allocation->signature);
    const char *layout = tensor ? layout_words(&tensor->layout, arena) : NULL;
    if (tensor)
        return words_format(arena, "in a GPU tensor%s made%s, which the host cannot touch",
                            layout ? words_format(arena, " (%s)", layout) : "",
                            site_at(arena, dictionary, tensor->site));
    if (allocation->freed_by && allocation->freed_ns <= diagnosis->incident->time_ns)
        return words_format(
            arena, "CUDA memory that was freed%s",
            site_at(arena, dictionary, trace_signature(dictionary, allocation->freed_by)->site));
    if (!memory_is_on_device(owner->memory) || owner->memory == GTRACE_MEMORY_MANAGED)
        return NULL;
    return words_format(arena, "GPU memory allocated%s, which the host cannot touch",
                        site_at(arena, dictionary, owner->site));
}

static void remark_on_failure(remark_list *remarks, const struct diagnosis *diagnosis,
                              struct arena *arena)
{
    const struct trace_incident *incident = diagnosis->incident;
    if (diagnosis->verdict == VERDICT_FAULT && incident->signal)
        remark_fact(remarks,
                    words_format(arena, "The process got %s after the fault.",
                                 words_signal(arena, incident->signal)),
                    arena);
    if (diagnosis->verdict == VERDICT_HANG)
        remark_fact(remarks, hang_fate(&diagnosis->facts), arena);
    if (diagnosis->verdict == VERDICT_HANG && incident->signal)
        remark_fact(remarks,
                    words_format(arena, "It ended with %s.", words_signal(arena, incident->signal)),
                    arena);
    if (diagnosis->verdict == VERDICT_CRASH)
        remark_fact(remarks, kernels_at_crash(diagnosis, arena), arena);
    const char *memory = diagnosis->crashed_on ? crashed_on_words(diagnosis, arena) : NULL;
    if (memory)
        remark_fact(remarks,
                    words_format(arena, "The faulting address 0x%" PRIx64 " is %s.",
                                 incident->signal_address, memory),
                    arena);
    if (diagnosis->blame.rests_on_freeze &&
        !freeze_is_calibrated(diagnosis->device ? diagnosis->device->name : NULL))
        remark_fact(remarks,
                    "This is exact only if a fault stops the GPU for 1.25 ms before it shows, "
                    "which was measured on an H100 and an H200. gtrace doctor --measure-freeze "
                    "checks it on this GPU.",
                    arena);
}

remark_list diagnosis_remarks(const struct diagnosis *diagnosis, struct arena *arena)
{
    const struct trace_facts *facts = &diagnosis->facts;
    remark_list remarks = {0};
    if (verdict_is_failure(diagnosis->verdict)) {
        remark_on_failure(&remarks, diagnosis, arena);
        return remarks;
    }
    if (facts->incident && facts->incident->kind == GTRACE_INCIDENT_HANG)
        remark_fact(&remarks,
                    words_format(arena, "A stream stalled, but moved on %s into the run.",
                                 words_duration(arena, facts->incident->withdrawn_ns)),
                    arena);
    if (diagnosis->incident && !facts->running &&
        !(diagnosis->ending.stalled_ns && incident_waits_for_peers(diagnosis->incident)))
        remark_fact(
            &remarks,
            "A stream was stalled when the process was last heard from. Its work may only have "
            "been slow.",
            arena);
    if (facts->status.unfinished)
        remark_fact(&remarks,
                    words_format(arena,
                                 "%s never seen to finish, so a fault there would be missed.",
                                 words_counted(arena, facts->status.unfinished, "operation was",
                                               "operations were")),
                    arena);
    if (diagnosis->gap && (rejection_is_headline(diagnosis) || nan_is_headline(diagnosis)))
        remark_fact(&remarks, words_format(arena, "%s.", gap_headline(diagnosis, arena)), arena);
    return remarks;
}
