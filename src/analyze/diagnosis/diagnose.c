#include "analyze/diagnosis/diagnose.h"

#include "analyze/blame/rank.h"
#include "analyze/common/frames.h"
#include "analyze/common/layout.h"
#include "analyze/common/words.h"
#include "analyze/diagnosis/advice.h"
#include "analyze/diagnosis/fault.h"
#include "analyze/diagnosis/memory_answer.h"
#include "analyze/diagnosis/postmortem.h"
#include "analyze/diagnosis/rejection_words.h"
#include "analyze/diagnosis/sanitizer.h"
#include "analyze/findings/hardware.h"
#include "analyze/incident/index.h"
#include "analyze/incident/timing.h"
#include "trace/lookup.h"

#include <inttypes.h>
#include <signal.h>

enum {
    CUPTI_UNKNOWN_ERROR = 999
};

static const char *reported_sentence(const struct diagnosis *diagnosis, struct arena *arena)
{
    const struct trace_incident *incident = diagnosis->incident;
    const struct trace_operation *reporter = &incident->reported_by;
    if (!reporter->signature)
        return "Found by gtrace before any call of the program returned the error";
    const char *call = trace_signature(&incident->dictionary, reporter->signature)->call;
    call = call ? call : "a driver call";
    array_for_each(suspect, &diagnosis->blame.suspects) {
        if (suspect->operation->id == reporter->id)
            return words_format(arena, "Reported by %s, the call that enqueued a suspect", call);
    }
    const struct blame *blame = &diagnosis->blame;
    uint64_t launch = blame->confidence >= CONFIDENCE_LIKELY ? blame->suspects.items[0].launch : 0;
    const char *delay = "";
    if (launch && incident->launches_when_reported > launch)
        delay = words_counted(arena, incident->launches_when_reported - launch, "launch later ",
                              "launches later ");
    return words_format(arena, "Reported %sby %s, which is not at fault", delay, call);
}

static void diagnose_fault(struct diagnosis *diagnosis, struct arena *arena)
{
    const struct trace_incident *incident = diagnosis->incident;
    diagnosis->verdict = VERDICT_FAULT;
    diagnosis->error = error_info(incident->error);
    diagnosis->headline = words_format(arena, "%s (CUDA error %" PRIu32 ") %s into the run",
                                       words_capital(arena, diagnosis->error->words),
                                       incident->error, words_duration(arena, incident->time_ns));
    diagnosis->reported = reported_sentence(diagnosis, arena);
    diagnose_access(diagnosis, arena);
    diagnose_postmortem(diagnosis, arena);
    if (incident->signal)
        remark_fact(&diagnosis->remarks,
                    words_format(arena, "The process got %s after the fault.",
                                 words_signal(arena, incident->signal)),
                    arena);
}

static void diagnose_hang(struct diagnosis *diagnosis, struct arena *arena)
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
    diagnosis->verdict = VERDICT_HANG;
    diagnosis->assertion = incident->assertion.condition ? &incident->assertion : NULL;
    diagnosis->headline =
        words_format(arena, "Hang: %s for %s, %s into the run", what,
                     words_duration(arena, stalled_ns), words_duration(arena, incident->time_ns));
    const char *fate = "The process was stopped before the stream was seen to move on.";
    if (diagnosis->facts.running)
        fate = "The process is still running. If the stream moves on, this is withdrawn.";
    else if (diagnosis->facts.status.ended)
        fate = "The process exited before the stream was seen to move on.";
    remark_fact(&diagnosis->remarks, fate, arena);
}

static void remark_on_crash_address(struct diagnosis *diagnosis, struct arena *arena)
{
    const struct trace_incident *incident = diagnosis->incident;
    CLEANUP(arena_deinit) struct arena scratch = {0};
    struct incident_index *index = incident_index_build(incident, &scratch);
    if (!index)
        return;
    index_start_check(index);
    struct address_facts facts = index_address(index, incident->signal_address, incident->time_ns);
    if (!facts.allocation)
        return;
    const struct trace_dictionary *dictionary = &incident->dictionary;
    const struct trace_signature *owner = trace_signature(dictionary, facts.allocation->signature);
    const struct trace_tensor *tensor =
        index_tensor(index, incident->signal_address, incident->time_ns);
    const char *what = NULL, *layout = tensor ? layout_words(&tensor->layout, arena) : NULL;
    if (tensor && facts.class == ADDRESS_LIVE)
        what = words_format(arena, "in a GPU tensor%s made%s, which the host cannot touch",
                            layout ? words_format(arena, " (%s)", layout) : "",
                            site_at(arena, dictionary, tensor->site));
    else if (facts.class == ADDRESS_FREED)
        what = words_format(arena, "CUDA memory that was freed%s",
                            site_at(arena, dictionary,
                                    trace_signature(dictionary, facts.allocation->freed_by)->site));
    else if (memory_is_on_device(owner->memory) && owner->memory != GTRACE_MEMORY_MANAGED)
        what = words_format(arena, "GPU memory allocated%s, which the host cannot touch",
                            site_at(arena, dictionary, owner->site));
    if (what)
        remark_fact(&diagnosis->remarks,
                    words_format(arena, "The faulting address 0x%" PRIx64 " is %s.",
                                 incident->signal_address, what),
                    arena);
}

static void diagnose_crash(struct diagnosis *diagnosis, struct arena *arena)
{
    const struct trace_incident *incident = diagnosis->incident;
    diagnosis->verdict = VERDICT_CRASH;
    diagnosis->headline = words_format(
        arena, "Host crash (%s) in %s, %s into the run", words_signal(arena, incident->signal),
        words_thread(arena, &incident->dictionary, incident->signal_thread),
        words_duration(arena, incident->time_ns));
    uint64_t unfinished = 0;
    array_for_each(stream, &incident->streams)
        unfinished += stream->pending.count + stream->dropped;
    const char *kernels = "No kernel had failed: all GPU work had finished.";
    if (unfinished)
        kernels =
            words_format(arena, "No kernel had failed, though %s not yet seen to finish.",
                         words_counted(arena, unfinished, "operation was", "operations were"));
    if (tracing_had_stopped(&diagnosis->facts))
        kernels = "gtrace had stopped tracing, so a kernel may have failed unseen.";
    remark_fact(&diagnosis->remarks, kernels, arena);
    if (incident->signal == SIGSEGV || incident->signal == SIGBUS)
        remark_on_crash_address(diagnosis, arena);
}

static const struct trace_error_total *first_sticky_error(const struct summary *summary)
{
    for (size_t i = 0; summary && i < summary->errors.count; i++) {
        if (error_info(summary->errors.items[i].code)->sticky)
            return &summary->errors.items[i];
    }
    return NULL;
}

/* Why the run cannot be called clean, or NULL. */
static const char *incompleteness(const struct trace_facts *facts, struct arena *arena)
{
    const struct trace_error_total *sticky = first_sticky_error(facts->summary);
    if (sticky)
        return words_format(arena, "a call returned %s, but the record of the fault is missing",
                            error_info(sticky->code)->name);
    if (tracing_had_stopped(facts))
        return "gtrace could not trace all of the run, so a failure may have gone unseen";
    if (facts->running && !facts->status.ended)
        return "the process is still running, and no sticky error has been seen so far";
    if (facts->cut_off)
        return "the trace is cut off or damaged, and no sticky error is in what remains";
    if (!facts->status.ended)
        return "the process stopped without a normal exit, and no sticky error was seen before";
    return NULL;
}

static enum gtrace_markers markers_of(const struct trace_facts *facts)
{
    return facts->process ? facts->process->markers : GTRACE_MARKERS_EVENTS;
}

/* The work may only have been slow, so it is listed but not called a hang. */
static void list_stalled_work(struct diagnosis *diagnosis, struct arena *arena)
{
    const struct trace_facts *facts = &diagnosis->facts;
    const struct trace_incident *stall = facts->incident;
    if (!stall || stall->kind != GTRACE_INCIDENT_STALL || stall->withdrawn_ns || facts->running ||
        facts->status.ended)
        return;
    diagnosis->incident = stall;
    blame_incident(&diagnosis->blame, stall, markers_of(facts), arena);
    array_for_each(suspect, &diagnosis->blame.suspects) {
        if (facts->status.time_ns > stall->time_ns)
            suspect->stalled_ns += facts->status.time_ns - stall->time_ns;
    }
    remark_fact(&diagnosis->remarks,
                "A stream was stalled when the process was last heard from. Its work may only have "
                "been slow.",
                arena);
}

static void diagnose_no_failure(struct diagnosis *diagnosis, struct arena *arena)
{
    const struct trace_facts *facts = &diagnosis->facts;
    const char *gap = incompleteness(facts, arena);
    diagnosis->verdict = gap ? VERDICT_INCOMPLETE : VERDICT_CLEAN;
    diagnosis->headline = gap ? words_format(arena, "Incomplete: %s", gap)
                              : words_format(arena, "Clean: no sticky error was seen in %s",
                                             words_duration(arena, facts->status.time_ns));
    if (facts->incident && facts->incident->kind == GTRACE_INCIDENT_HANG)
        remark_fact(&diagnosis->remarks,
                    words_format(arena, "A stream stalled, but moved on %s into the run.",
                                 words_duration(arena, facts->incident->withdrawn_ns)),
                    arena);
    list_stalled_work(diagnosis, arena);
    if (facts->status.unfinished)
        remark_fact(&diagnosis->remarks,
                    words_format(arena,
                                 "%s never seen to finish, so a fault there would be missed.",
                                 words_counted(arena, facts->status.unfinished, "operation was",
                                               "operations were")),
                    arena);
}

static const struct trace_device *failed_device(const struct diagnosis *diagnosis)
{
    const struct trace_facts *facts = &diagnosis->facts;
    const struct trace_incident *incident = diagnosis->incident;
    if (diagnosis->verdict == VERDICT_CRASH)
        return incident->devices.count == 1 ? incident->devices.items : NULL;
    uint32_t ordinal = incident->device;
    if (diagnosis->blame.confidence >= CONFIDENCE_LIKELY)
        ordinal = diagnosis->blame.suspects.items[0].signature->device;
    const struct trace_device *device = incident_device(incident, ordinal);
    for (size_t i = facts->device_count; !device && i-- > 0;) {
        if (facts->devices[i].ordinal == ordinal)
            device = &facts->devices[i];
    }
    return device;
}

static void diagnose_failure(struct diagnosis *diagnosis, struct arena *arena)
{
    static void (*const by_kind[])(struct diagnosis *, struct arena *) = {
        [GTRACE_INCIDENT_FAULT] = diagnose_fault,
        [GTRACE_INCIDENT_HANG] = diagnose_hang,
        [GTRACE_INCIDENT_CRASH] = diagnose_crash,
    };
    const struct trace_incident *incident = diagnosis->incident;
    blame_incident(&diagnosis->blame, incident, markers_of(&diagnosis->facts), arena);
    if (incident->time_ns > diagnosis->facts.status.time_ns)
        diagnosis->counts = incident->counts;
    by_kind[incident->kind](diagnosis, arena);
    diagnosis->device = failed_device(diagnosis);
    if (diagnosis->facts.launches && diagnosis->blame.confidence >= CONFIDENCE_LIKELY)
        diagnosis->occurrence = launch_counts_ordinal(diagnosis->facts.launches, incident,
                                                      diagnosis->blame.suspects.items->operation);
    const char *gpu = diagnosis->device ? diagnosis->device->name : NULL;
    if (diagnosis->blame.rests_on_freeze && !freeze_is_calibrated(gpu))
        remark_fact(&diagnosis->remarks,
                    "This is exact only if a fault freezes the GPU for 1.25 ms before it shows, "
                    "which was measured on an H100 and an H200. gtrace doctor --measure-freeze "
                    "checks it on this GPU.",
                    arena);
    hardware_remarks(incident, &diagnosis->hardware, arena);
    diagnosis->hardware_in_brief = hardware_in_brief(incident, arena);
}

static void add_rejection(struct diagnosis *diagnosis, struct arena *arena)
{
    const struct summary *summary = diagnosis->facts.summary;
    diagnosis->rejection = rejection_find(summary);
    if (diagnosis->rejection.kind)
        rejection_describe(&diagnosis->rejection, &summary->dictionary, arena);
    if (!rejection_is_headline(diagnosis))
        return;
    if (diagnosis->verdict == VERDICT_INCOMPLETE)
        remark_fact(&diagnosis->remarks, words_format(arena, "%s.", diagnosis->headline), arena);
    diagnosis->headline = diagnosis->rejection.headline;
}

/* CUPTI runs a measured kernel several times, and its failure there has ended contexts. */
static bool counters_just_failed(const struct trace_facts *facts)
{
    if (!facts->incident || facts->incident->error != ERROR_LAUNCH_FAILED)
        return false;
    for (size_t i = 0; i < facts->note_count; i++) {
        const struct trace_note *note = &facts->notes[i];
        if (note->counters_error == CUPTI_UNKNOWN_ERROR &&
            note->time_ns + NS_PER_SECOND > facts->incident->time_ns)
            return true;
    }
    return false;
}

void diagnose(struct diagnosis *diagnosis, const struct trace_facts *facts, struct arena *arena)
{
    *diagnosis = (struct diagnosis){
        .facts = *facts,
        .counts = facts->status.counts,
        .blame.why = "No GPU work was seen to fail.",
    };
    const struct trace_incident *incident = facts->incident;
    if (incident && !incident->withdrawn_ns && incident->kind >= GTRACE_INCIDENT_FAULT &&
        incident->kind <= GTRACE_INCIDENT_CRASH) {
        diagnosis->incident = incident;
        diagnose_failure(diagnosis, arena);
    } else {
        diagnose_no_failure(diagnosis, arena);
    }
    answer_memory(diagnosis, arena);
    if (diagnosis->out_of_memory == OUT_OF_MEMORY_YES && diagnosis->verdict == VERDICT_CLEAN)
        diagnosis->headline =
            words_format(arena, "Out of memory %s into the run; no sticky error was seen",
                         words_duration(arena, facts->summary->refusal.time_ns));
    add_rejection(diagnosis, arena);
    if (counters_just_failed(facts)) {
        diagnosis->advice = "Run again without hardware counters. They had just failed, which can "
                            "cause this error in a sound kernel.";
        return;
    }
    diagnosis->advice = advice_for(diagnosis, arena);
    diagnosis->sanitizer_command = sanitizer_command_for(diagnosis, arena);
}
