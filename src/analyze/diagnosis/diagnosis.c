#include "analyze/diagnosis/diagnosis.h"

#include "analyze/blame/reruns.h"
#include "analyze/common/names.h"
#include "analyze/findings/hardware.h"
#include "trace/lookup.h"

#include <signal.h>
#include <sys/param.h>

enum {
    CUPTI_UNKNOWN_ERROR = 999,
    TELLING_SHARE = 10, /* a smaller part of the memory than one in so many is no cause */
};

const char *verdict_name(enum verdict verdict)
{
    static const char *const names[] = {
        [VERDICT_CLEAN] = "clean", [VERDICT_INCOMPLETE] = "incomplete", [VERDICT_FAULT] = "fault",
        [VERDICT_HANG] = "hang",   [VERDICT_CRASH] = "crash",           [VERDICT_FAILED] = "failed",
    };
    return names[verdict];
}

bool verdict_is_failure(enum verdict verdict)
{
    return verdict == VERDICT_FAULT || verdict == VERDICT_HANG || verdict == VERDICT_CRASH;
}

bool tracing_had_stopped(const struct trace_facts *facts)
{
    for (size_t i = 0; i < facts->note_count; i++) {
        if (facts->notes[i].kind == GTRACE_NOTE_NOT_TRACING)
            return true;
    }
    return false;
}

bool rejection_is_headline(const struct diagnosis *diagnosis)
{
    return diagnosis->rejection.kind && !diagnosis->incident &&
           diagnosis->verdict != VERDICT_FAILED && !ending_is_stuck(&diagnosis->ending) &&
           diagnosis->out_of_memory != OUT_OF_MEMORY_YES;
}

bool nan_is_headline(const struct diagnosis *diagnosis)
{
    return diagnosis->facts.status.nan_ns && !diagnosis->incident && !diagnosis->rejection.kind &&
           diagnosis->verdict != VERDICT_FAILED && diagnosis->gap != GAP_LOST_FAULT &&
           !diagnosis->ending.quiet_ns && diagnosis->out_of_memory != OUT_OF_MEMORY_YES;
}

const struct trace_nans *diagnosis_nans(const struct diagnosis *diagnosis)
{
    static const struct trace_nans none;
    return diagnosis->facts.summary ? &diagnosis->facts.summary->nans : &none;
}

static const struct trace_error_total *first_sticky_error(const struct summary *summary)
{
    for (size_t i = 0; summary && i < summary->errors.count; i++) {
        if (error_info(summary->errors.items[i].code)->sticky)
            return &summary->errors.items[i];
    }
    return NULL;
}

static enum gtrace_markers markers_of(const struct trace_facts *facts)
{
    return facts->process ? facts->process->markers : GTRACE_MARKERS_EVENTS;
}

static const struct trace_device *failed_device(const struct diagnosis *diagnosis)
{
    const struct trace_facts *facts = &diagnosis->facts;
    const struct trace_incident *incident = diagnosis->incident;
    if (diagnosis->verdict == VERDICT_CRASH)
        return incident->devices.count == 1 ? incident->devices.items : NULL;
    uint32_t ordinal = incident->device;
    if (diagnosis->culprit)
        ordinal = diagnosis->culprit->signature->device;
    const struct trace_device *device = incident_device(incident, ordinal);
    for (size_t i = facts->device_count; !device && i-- > 0;) {
        if (facts->devices[i].ordinal == ordinal)
            device = &facts->devices[i];
    }
    return device;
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

bool allocator_refused(const struct summary *summary)
{
    return name_starts_with(trace_signature(&summary->dictionary, summary->refusal.signature)->call,
                            PYTORCH_ALLOCATOR);
}

/*
 * What PyTorch's cache held on the device that refused, if that may have been enough. Its allocator
 * needs a request in one piece, so it cannot add the cache to the room that is left beside it.
 */
static uint64_t idle_cache(const struct summary *summary)
{
    const struct memory_refusal *refusal = &summary->refusal;
    uint32_t device = trace_signature(&summary->dictionary, refusal->signature)->device;
    uint64_t held = 0, cached = 0;
    array_for_each(holder, &refusal->holders) {
        if (holder->on_device && holder->device == device) {
            held += holder->bytes;
            cached += holder->is_cache ? holder->bytes : 0;
        }
    }
    uint64_t needed = allocator_refused(summary) ? refusal->bytes / 2 : refusal->bytes;
    return cached >= needed && cached >= held / TELLING_SHARE ? cached : 0;
}

static bool suspect_got_null(const struct blame *blame)
{
    return blame->suspects.count && blame->suspects.items[0].findings.count &&
           blame->suspects.items[0].findings.items[0].kind == FINDING_NULL_POINTER;
}

static uint64_t bytes_held(const struct diagnosis *diagnosis)
{
    const struct trace_incident *incident = diagnosis->incident;
    const struct trace_facts *facts = &diagnosis->facts;
    if (!verdict_is_failure(diagnosis->verdict))
        return MAX(facts->status.peak_device_bytes,
                   facts->summary ? facts->summary->peak_bytes : 0);
    uint64_t bytes = 0;
    array_for_each(allocation, &incident->allocations) {
        const struct trace_signature *call =
            trace_signature(&incident->dictionary, allocation->signature);
        if (!allocation->freed_by && trace_takes_gpu_memory(call->memory, call->flags) &&
            (!diagnosis->device || call->device == diagnosis->device->ordinal))
            bytes += allocation->size;
    }
    return bytes;
}

static void diagnose_memory(struct diagnosis *diagnosis)
{
    const struct summary *summary = diagnosis->facts.summary;
    diagnosis->device_bytes = bytes_held(diagnosis);
    if (!summary || !summary->refusal.signature)
        return;
    const struct memory_refusal *refusal = &summary->refusal;
    bool went_on = diagnosis->verdict == VERDICT_FAULT
                       ? !suspect_got_null(&diagnosis->blame)
                       : refusal->carried_on || diagnosis->verdict == VERDICT_HANG;
    diagnosis->out_of_memory =
        refusal->recovered || went_on ? OUT_OF_MEMORY_RECOVERED : OUT_OF_MEMORY_YES;
    diagnosis->idle_cache_bytes = idle_cache(summary);
}

static void diagnose_fault(struct diagnosis *diagnosis)
{
    const struct trace_incident *incident = diagnosis->incident;
    const struct suspect *culprit = diagnosis->culprit;
    diagnosis->error = error_info(incident->error);
    const struct trace_origin *origin = &incident->postmortem.origin;
    if ((origin->kind || origin->limit) && culprit && culprit->operation->id == origin->operation &&
        suspect_node_number(culprit) == origin->node)
        diagnosis->origin = origin;
    if (incident->fault.kind && diagnosis->blame.index)
        diagnosis->place =
            fault_place_find(diagnosis->blame.index, culprit ? &culprit->work : NULL);
    if (!diagnosis->assertion && culprit && rerun_reproduces(culprit->rerun, incident) &&
        culprit->rerun->assertion.condition) {
        diagnosis->assertion = &culprit->rerun->assertion;
        diagnosis->assertion_is_from_rerun = true;
    }
}

static void place_crash(struct diagnosis *diagnosis, struct arena *arena)
{
    const struct trace_incident *incident = diagnosis->incident;
    bool has_address = incident->signal == SIGSEGV || incident->signal == SIGBUS;
    struct incident_index *index = has_address ? incident_index_build(incident, arena) : NULL;
    if (!index)
        return;
    index_start_check(index);
    struct address_facts facts = index_address(index, incident->signal_address, incident->time_ns);
    if (facts.class == ADDRESS_LIVE)
        diagnosis->crashed_on_tensor =
            index_tensor(index, incident->signal_address, incident->time_ns);
    diagnosis->crashed_on = facts.allocation;
}

static void find_suspects(struct diagnosis *diagnosis, struct arena *arena)
{
    diagnosis->incident = diagnosis->facts.incident;
    blame_incident(&diagnosis->blame, diagnosis->incident, markers_of(&diagnosis->facts), arena);
    if (diagnosis->blame.confidence >= CONFIDENCE_LIKELY)
        diagnosis->culprit = diagnosis->blame.suspects.items;
}

static void diagnose_failure(struct diagnosis *diagnosis, struct arena *arena)
{
    static const enum verdict verdicts[] = {
        [GTRACE_INCIDENT_FAULT] = VERDICT_FAULT,
        [GTRACE_INCIDENT_HANG] = VERDICT_HANG,
        [GTRACE_INCIDENT_CRASH] = VERDICT_CRASH,
    };
    const struct trace_facts *facts = &diagnosis->facts;
    const struct trace_incident *incident = facts->incident;
    diagnosis->verdict = verdicts[incident->kind];
    find_suspects(diagnosis, arena);
    if (incident->time_ns > facts->status.time_ns)
        diagnosis->counts = incident->counts;
    if (incident->assertion.condition && diagnosis->verdict != VERDICT_CRASH)
        diagnosis->assertion = &incident->assertion;
    if (diagnosis->verdict == VERDICT_FAULT)
        diagnose_fault(diagnosis);
    if (diagnosis->verdict == VERDICT_CRASH)
        place_crash(diagnosis, arena);
    diagnosis->device = failed_device(diagnosis);
    if (facts->launches && diagnosis->culprit)
        diagnosis->occurrence =
            launch_counts_ordinal(facts->launches, incident, diagnosis->culprit->operation);
    diagnosis->blames_hardware = incident_blames_hardware(incident);
}

static enum gap gap_of(const struct trace_facts *facts)
{
    if (first_sticky_error(facts->summary))
        return GAP_LOST_FAULT;
    if (tracing_had_stopped(facts))
        return GAP_NOT_TRACED;
    if (facts->running && !facts->status.ended)
        return GAP_STILL_RUNNING;
    if (facts->cut_off)
        return GAP_CUT_OFF;
    return facts->status.ended ? GAP_NONE : GAP_NO_EXIT;
}

/* The work may only have been slow, so it is listed but not called a hang. */
static void list_stalled_work(struct diagnosis *diagnosis, struct arena *arena)
{
    const struct trace_facts *facts = &diagnosis->facts;
    const struct trace_incident *stall = facts->incident;
    if (!stall || stall->kind != GTRACE_INCIDENT_STALL || stall->withdrawn_ns ||
        facts->status.ended || (facts->running && !diagnosis->ending.stalled_ns))
        return;
    find_suspects(diagnosis, arena);
    array_for_each(suspect, &diagnosis->blame.suspects) {
        if (facts->status.time_ns > stall->time_ns)
            suspect->stalled_ns += facts->status.time_ns - stall->time_ns;
    }
}

/* An exception comes from a rejected call only if it says so, or follows it at once. */
static bool cuda_explains_ending(const struct diagnosis *diagnosis)
{
    const struct trace_exception *exception = diagnosis->ending.exception;
    const struct rejection *rejection = &diagnosis->rejection;
    if (diagnosis->gap == GAP_LOST_FAULT || diagnosis->out_of_memory == OUT_OF_MEMORY_YES)
        return true;
    return rejection->kind && (!exception || name_contains_any(exception->message, "CUDA|cuda") ||
                               exception->time_ns < rejection->error->last_ns + NS_PER_SECOND);
}

void diagnose(struct diagnosis *diagnosis, const struct trace_facts *facts, struct arena *arena)
{
    *diagnosis = (struct diagnosis){.facts = *facts, .counts = facts->status.counts};
    const struct trace_incident *incident = facts->incident;
    diagnosis->ending = ending_find(&facts->status, incident);
    if (incident && !incident->withdrawn_ns && incident->kind >= GTRACE_INCIDENT_FAULT &&
        incident->kind <= GTRACE_INCIDENT_CRASH) {
        diagnose_failure(diagnosis, arena);
    } else {
        diagnosis->gap = gap_of(facts);
        diagnosis->verdict = diagnosis->gap ? VERDICT_INCOMPLETE : VERDICT_CLEAN;
        if (diagnosis->gap == GAP_LOST_FAULT)
            diagnosis->lost_error = error_info(first_sticky_error(facts->summary)->code);
        list_stalled_work(diagnosis, arena);
    }
    diagnose_memory(diagnosis);
    diagnosis->rejection = rejection_find(facts->summary);
    if (!verdict_is_failure(diagnosis->verdict) && ending_is_failure(&diagnosis->ending) &&
        !cuda_explains_ending(diagnosis))
        diagnosis->verdict = VERDICT_FAILED;
    diagnosis->counters_just_failed = counters_just_failed(facts);
}
