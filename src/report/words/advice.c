#include "report/words/advice.h"

#include "analyze/blame/reruns.h"
#include "analyze/common/frames.h"
#include "analyze/common/names.h"
#include "analyze/common/operators.h"
#include "analyze/incident/collectives.h"
#include "analyze/incident/fault.h"
#include "analyze/incident/work.h"
#include "analyze/values/element.h"
#include "report/words/ending.h"
#include "report/words/memory.h"
#include "report/words/nans.h"
#include "report/words/origin.h"
#include "report/words/rejection.h"
#include "support/words.h"
#include "trace/lookup.h"

#include <signal.h>
#include <string.h>

/*
 * In advice, an @ stands for the suspect's line: " at model.py:19", or nothing. A # stands for the
 * first place of its first finding.
 */

static const char *const for_finding[] = {
    [FINDING_FREED_POINTER] = "Keep the buffer alive for as long as the work enqueued@ can run.",
    [FINDING_HOST_POINTER] = "Copy the data to the GPU, and pass the device pointer@.",
    [FINDING_NULL_POINTER] =
        "Check that the buffer passed@ was allocated, and that this succeeded.",
    [FINDING_WRONG_DEVICE] = "Set the device in every thread before it launches, as the one@ must.",
    [FINDING_MISALIGNED_POINTER] = "Check the offset that is added to the pointer passed@.",
    [FINDING_WILD_POINTER] = "Check that the pointer passed@ was initialised.",
    [FINDING_STREAM_RACE] = "Order the two streams with an event, around the work enqueued@.",
    [FINDING_LATE_COPY] =
        "Make the stream of the work enqueued@ wait for the copy#, with an event.",
    [FINDING_STALE_GRAPH] = ("A graph keeps the addresses that it captured. Keep its tensors alive "
                             "while it is replayed, and copy new data into them."),
    [FINDING_OVERRUN] = "Check the offsets that the kernel launched# writes to.",
};

static const char *const for_finding_in_pytorch[] = {
    [FINDING_STREAM_RACE] =
        ("Order the two streams with an event. In PyTorch, call record_stream() "
         "on the tensors used@, or wait_stream() before dropping them."),
    [FINDING_LATE_COPY] =
        "Call wait_stream() on the stream of the copy#, before the tensor is used@.",
    [FINDING_NULL_POINTER] = ("Look for a tensor used@ whose storage was freed or resized to 0, as "
                              "sharding wrappers do."),
};

static const char for_freed_in_graph[] =
    "A graph keeps the addresses that it captured. Keep the buffers used@ alive while it is "
    "replayed, and copy new data into them.";
static const char for_big_buffer[] =
    "A buffer of this kernel is over 2 GiB, so a 32-bit offset may have overflowed. Compute the "
    "offsets in 64 bits in the kernel launched@.";
static const char for_vendors_big_buffer[] =
    "A buffer of this kernel is over 2 GiB, so a 32-bit offset may have overflowed. Try the call@ "
    "on smaller pieces.";
static const char for_nan[] =
    "Find the operation that first made the NaN. The call@ is only the first to check for it.";
static const char for_logits[] = "The loss@ takes probabilities. If it is given logits, use its "
                                 "with_logits form.";
static const char for_shared_overrun[] =
    "Check the indices into shared memory in the kernel launched@, and the size that it is given.";
static const char for_stack_overrun[] =
    "Look for deep recursion or an overrun local array in the kernel launched@.";

static const char *const for_place[] = {
    [PLACE_NEAR_NULL] = "Look for a null pointer in what the kernel launched@ reads.",
    [PLACE_GIVEN_FREED] = "Keep the memory for as long as the work enqueued@ can run.",
    [PLACE_OVERFLOWED] = "A 32-bit offset overflowed. Compute the offsets in 64 bits in the kernel "
                         "launched@.",
    [PLACE_WRAPPED] = "Look for a negative offset that is taken as unsigned, in the kernel "
                      "launched@.",
    [PLACE_LEAST_INT] = "Look for an index of -2^31 in the kernel launched@. An overflow gives "
                        "that, and so does an infinity that is cast to an integer.",
};
static const char for_vendors_overflow[] =
    "A 32-bit offset overflowed. Try the call@ on smaller pieces.";
static const char for_unmapped[] =
    "Map the memory again before the work enqueued@ uses it, or do not unmap it.";

static const char for_hardware[] =
    "Suspect the card. Run on another GPU, and give this report to its administrator.";

/* Who wrote a kernel, and so whether the user can change it. */
enum author {
    AUTHOR_ANY,
    AUTHOR_USER,
    AUTHOR_VENDOR,
    AUTHOR_LIBRARY_CALLED_BY_HAND, /* rather than by a framework, which works out the sizes */
};

/* The first row that fits wins. Names are sought in the kernel's name and in its operator's. */
static const struct {
    uint32_t error;
    enum author author;
    const char *names;
    const char *text;
} for_error[] = {
    {ERROR_ASSERT, AUTHOR_ANY, "binary_cross_entropy",
     "An input or a target is outside 0 to 1, or NaN. Check both@."},
    {ERROR_ASSERT, AUTHOR_ANY, "nll_loss|cross_entropy|ClassNLL|MultiMargin|multilabel_margin",
     "A class label is probably outside 0 to classes - 1. Check the targets and ignore_index@."},
    {ERROR_ASSERT, AUTHOR_ANY, "multinomial|Multinomial|renormRowsL1|bernoulli|poisson",
     "The probabilities probably hold NaN, infinity or a negative value. Check the logits that are "
     "sampled@."},
    {ERROR_ASSERT, AUTHOR_ANY, "assert_async",
     "A check on a tensor's values failed. If the call@ samples, look for NaN or infinity in its "
     "probabilities."},
    {ERROR_ASSERT, AUTHOR_ANY, "masked_scatter",
     "The mask probably selects more elements than the source has. Check both@."},
    {ERROR_ASSERT, AUTHOR_ANY,
     "index|Index|gather|scatter|embedding|Embedding|take_|put_kernel|one_hot",
     "An index is probably outside its table. Check the indices passed@."},
    {ERROR_ASSERT, AUTHOR_ANY, "triton_poi_|triton_red_|triton_per_",
     "An index is probably outside its table. Check the indices passed to the compiled function@."},
    {ERROR_ASSERT, AUTHOR_ANY, NULL, "Check the inputs passed@ against the kernel's assertion."},
    {ERROR_ILLEGAL_ADDRESS, AUTHOR_LIBRARY_CALLED_BY_HAND, "gemm|gemv|nvjet",
     "Check the sizes, leading dimensions and devices of the matrices passed@."},
    {ERROR_ILLEGAL_ADDRESS, AUTHOR_USER, NULL,
     "An access probably ran outside its buffer. Check the sizes, indices and grid passed@."},
    {ERROR_ILLEGAL_ADDRESS, AUTHOR_ANY, NULL,
     "Check that the arrays used@ still have their memory, and that their shapes and any indices "
     "fit it."},
    {ERROR_MISALIGNED, AUTHOR_ANY, NULL,
     "A pointer was probably cast to a wider type than its offset allows. Check the slices and "
     "strides passed@."},
    {ERROR_TIMEOUT, AUTHOR_ANY, NULL,
     "A watchdog ended a long kernel. Split the work launched@, or use a GPU without a display."},
    {ERROR_STACK, AUTHOR_USER, NULL, for_stack_overrun},
    {ERROR_ILLEGAL_INSTRUCTION, AUTHOR_USER, NULL,
     "Look for a trap, a misused barrier or code built for another GPU in the kernel launched@."},
    {ERROR_ADDRESS_SPACE, AUTHOR_USER, "atomic|Atomic",
     "Look for an atomic on local memory in the kernel launched@."},
    {ERROR_ADDRESS_SPACE, AUTHOR_USER, NULL,
     "An address was in the wrong kind of memory for its instruction. Check the pointers and "
     "indices used in the kernel launched@."},
    {ERROR_INVALID_PC, AUTHOR_USER, NULL,
     "Look for a bad function pointer, or an object with virtual functions built on the host, in "
     "the kernel launched@."},
    {ERROR_LAUNCH_FAILED, AUTHOR_USER, NULL,
     "Look for a trap, or an access outside shared memory, in the kernel launched@."},
};

static const char *const for_stalled[] = {
    [GTRACE_KIND_LAUNCH] = ("Look for a loop that never ends, or a flag that is never set, in the "
                            "kernel launched@. If it is only slow, raise GTRACE_HANG_SECONDS."),
    [GTRACE_KIND_WAIT_VALUE] = "Find what should write the value that is awaited@.",
    [GTRACE_KIND_HOST_FUNCTION] =
        ("Check whether the host function enqueued@ waits for a lock, the "
         "GIL or CUDA itself."),
    [GTRACE_KIND_WAIT_EVENT] = "Find the work that comes before the event awaited@.",
};

static const char *place_for(char slot, const struct diagnosis *diagnosis, struct arena *arena)
{
    const struct suspect *first = diagnosis->blame.suspects.items;
    const struct trace_dictionary *dictionary = &diagnosis->incident->dictionary;
    if (slot == '#') {
        const struct finding *finding = first->findings.items;
        return site_at(arena, dictionary, finding->places.count ? finding->places.items->site : 0);
    }
    uint32_t site = first->signature->site;
    if (site_compiled_from(dictionary, site).count)
        return words_format(arena, " at %s", site_source_location(dictionary, site, arena));
    return site_at(arena, dictionary, site_source(dictionary, site));
}

/* `place` stands in for every slot, unless it is NULL. */
static const char *fill(const char *advice, const char *place, const struct diagnosis *diagnosis,
                        struct arena *arena)
{
    const char *text = "";
    for (const char *slot; (slot = strpbrk(advice, "@#")); advice = slot + 1)
        text = words_format(arena, "%s%.*s%s", text, (int)(slot - advice), advice,
                            place ? place : place_for(*slot, diagnosis, arena));
    return words_format(arena, "%s%s", text, advice);
}

static enum author author_of(const struct trace_incident *incident, const struct suspect *suspect)
{
    const struct trace_dictionary *dictionary = &incident->dictionary;
    uint32_t site = suspect->signature->site;
    if (!launch_is_vendors(dictionary, suspect->signature) &&
        !site_compiled_from(dictionary, site).count)
        return AUTHOR_USER;
    return trace_site(dictionary, site)->python.count ||
                   site_passes_through(dictionary, site, "libtorch")
               ? AUTHOR_VENDOR
               : AUTHOR_LIBRARY_CALLED_BY_HAND;
}

static const char *for_accusation(const struct trace_incident *incident,
                                  const struct suspect *suspect)
{
    enum finding_kind kind = suspect_accusation(suspect)->kind;
    if (kind == FINDING_FREED_POINTER && suspect->node)
        return for_freed_in_graph;
    bool in_pytorch =
        site_passes_through(&incident->dictionary, suspect->signature->site, "libtorch") ||
        (incident->tensors.count && kind != FINDING_NULL_POINTER);
    if (in_pytorch && kind < COUNT_OF(for_finding_in_pytorch) && for_finding_in_pytorch[kind])
        return for_finding_in_pytorch[kind];
    return for_finding[kind];
}

/* What the error and the kind of kernel say, with no look at its arguments. */
static const char *for_kind_of_fault(const struct trace_incident *incident,
                                     const struct suspect *suspect, struct arena *arena)
{
    if (suspect->signature->kind == GTRACE_KIND_COPY ||
        suspect->signature->kind == GTRACE_KIND_MEMSET)
        return "Check the addresses and the size passed@, and that the buffers outlive the work.";
    const char *kernel = trace_kernel(&incident->dictionary, suspect->signature->kernel)->name;
    const char *called = site_operator(&incident->dictionary, suspect->signature->site, arena);
    /* Template arguments name what a kernel is built from, and not what it does. */
    struct name own = name_qualified(kernel);
    enum author author = author_of(incident, suspect);
    uint32_t error = suspect_error(suspect, incident);
    if (error == ERROR_LAUNCH_FAILED && author == AUTHOR_USER && fault_record_was_read(incident))
        return "Look for a trap in the kernel launched@.";
    for (size_t i = 0; i < COUNT_OF(for_error); i++) {
        const char *names = for_error[i].names;
        if (for_error[i].error == error &&
            (!for_error[i].author || for_error[i].author == author) &&
            (!names || name_contains_any(for_error[i].author ? own.text : kernel, names) ||
             name_contains_any(called, names)))
            return for_error[i].text;
    }
    return NULL;
}

/* NaN passes through a sigmoid, so the advice on logits would only hide where it was made. */
static const char *for_values(const struct trace_incident *incident, const struct suspect *suspect)
{
    const struct trace_rerun *rerun = suspect->rerun;
    if (!rerun || suspect_error(suspect, incident) != ERROR_ASSERT)
        return NULL;
    const struct trace_values *guilty = suspect_guilty_values(suspect, incident);
    if (guilty && guilty->nans)
        return for_nan;
    const char *kernel = trace_kernel(&incident->dictionary, suspect->signature->kernel)->name;
    if (!name_contains_any(kernel, "binary_cross_entropy") ||
        !name_contains_any(incident->assertion.condition, "input"))
        return NULL;
    array_for_each(values, &rerun->values) {
        if (!values->unwritten && element_type(values->element)->is_float &&
            (element_as_double(values->least) < 0 || element_as_double(values->greatest) > 1))
            return for_logits;
    }
    return NULL;
}

static const char *for_record(const struct diagnosis *diagnosis, const struct suspect *suspect)
{
    const struct trace_incident *incident = diagnosis->incident;
    const struct fault_place *place = &diagnosis->place;
    if (incident->fault.kind == GTRACE_FAULT_SHARED)
        return for_shared_overrun;
    if (incident->fault.kind == GTRACE_FAULT_LOCAL)
        return for_stack_overrun;
    if (place->kind == PLACE_OVERFLOWED && author_of(incident, suspect) != AUTHOR_USER)
        return for_vendors_overflow;
    if (place->kind == PLACE_GIVEN_FREED && !suspect->node &&
        trace_signature(&incident->dictionary, place->freed->signature)->memory ==
            GTRACE_MEMORY_MAPPED)
        return for_unmapped;
    if (suspect_accusation(suspect) && place->kind != PLACE_OVERFLOWED)
        return NULL;
    return place->kind < COUNT_OF(for_place) ? for_place[place->kind] : NULL;
}

static const char *for_fault(const struct diagnosis *diagnosis, const struct suspect *suspect,
                             struct arena *arena)
{
    const struct trace_incident *incident = diagnosis->incident;
    const char *advice = for_record(diagnosis, suspect);
    if (!advice && suspect_accusation(suspect))
        advice = for_accusation(incident, suspect);
    advice = advice ? advice : for_values(incident, suspect);
    if (advice)
        return advice;
    /* Only a guess, for where the driver has not said. */
    if (incident->error == ERROR_ILLEGAL_ADDRESS && !incident->fault.kind &&
        suspect->signature->kind == GTRACE_KIND_LAUNCH && suspect->work.index &&
        work_has_big_buffer(&suspect->work))
        return author_of(incident, suspect) == AUTHOR_USER ? for_big_buffer
                                                           : for_vendors_big_buffer;
    return for_kind_of_fault(incident, suspect, arena);
}

static const char *for_hang(const struct trace_incident *incident, const struct suspect *suspect)
{
    uint32_t kind = suspect->signature->kind;
    if (work_waits_for_peers(&incident->dictionary, suspect->signature))
        return "Run gtrace show on the folder of all ranks' traces, to see which did not arrive.";
    if (kind == GTRACE_KIND_LAUNCH && author_of(incident, suspect) != AUTHOR_USER)
        return "If the work launched@ is only slow, raise GTRACE_HANG_SECONDS.";
    return kind < COUNT_OF(for_stalled) ? for_stalled[kind] : NULL;
}

/* Advice for a range must hold whichever suspect it is, or say which it assumes. */
static const char *for_range(const struct diagnosis *diagnosis, struct arena *arena)
{
    const struct trace_incident *incident = diagnosis->incident;
    const struct suspect *first = diagnosis->blame.suspects.items;
    size_t count = diagnosis->blame.suspects.count;
    bool hung = diagnosis->verdict == VERDICT_HANG;
    const char *advice = hung ? for_hang(incident, first) : for_fault(diagnosis, first, arena);
    if (!advice || !strpbrk(advice, "@#"))
        return advice;
    const char *general = hung ? advice : for_kind_of_fault(incident, first, arena);
    if (count == 1 || advice != general || rerun_reproduces(first->rerun, incident))
        return words_format(arena, "If it was %s: %s", count == 1 ? "this suspect" : "suspect 1",
                            fill(advice, NULL, diagnosis, arena));
    for (size_t i = 1; i < count; i++) {
        if (first[i].signature != first[i - 1].signature &&
            advice != (hung ? for_hang(incident, &first[i])
                            : for_kind_of_fault(incident, &first[i], arena)))
            return NULL;
    }
    return fill(advice, " at the suspects' lines", diagnosis, arena);
}

/* An index may be as it was meant and its table too small, so then both lines need a look. */
static const char *with_origin(const char *advice, const struct diagnosis *diagnosis,
                               struct arena *arena)
{
    const char *on_origin = origin_advice(diagnosis, arena);
    if (!on_origin)
        return advice;
    uint32_t kind = diagnosis->origin ? diagnosis->origin->kind : GTRACE_ORIGIN_NONE;
    bool may_be_meant = (kind == GTRACE_ORIGIN_MADE || kind == GTRACE_ORIGIN_UPLOADED) &&
                        origin_is_of_index(diagnosis);
    return advice && may_be_meant ? words_format(arena, "%s %s", advice, on_origin) : on_origin;
}

static const char *for_crash(const struct trace_incident *incident)
{
    if (incident->signal == SIGABRT)
        return "Read the message printed before the abort. If it names a pointer, gtrace show "
               "--address gives its history.";
    return "The bug is in host code. Start from the crashing thread's stack.";
}

const char *advice_for(const struct diagnosis *diagnosis, struct arena *arena)
{
    const struct trace_incident *incident = diagnosis->incident;
    if (diagnosis->counters_just_failed)
        return "Run again without hardware counters. They had just failed, which can cause this "
               "error in a sound kernel.";
    if (diagnosis->out_of_memory == OUT_OF_MEMORY_YES)
        return memory_advice(diagnosis, arena);
    const char *on_rejection = rejection_words_of(diagnosis, arena).advice;
    const struct ending *ending = &diagnosis->ending;
    if (ending->quiet_ns && ending->lead && !verdict_is_failure(diagnosis->verdict))
        return stuck_advice(ending->lead->wait, "the thread",
                            site_at(arena, &ending->incident->dictionary, ending->lead->site),
                            arena);
    if (nan_is_headline(diagnosis))
        return nan_advice(diagnosis, arena);
    if (!verdict_is_failure(diagnosis->verdict))
        return incident || diagnosis->verdict == VERDICT_FAILED ? NULL : on_rejection;
    if (diagnosis->blames_hardware)
        return for_hardware;
    /* A program that checks its calls aborts at once. */
    if (diagnosis->verdict == VERDICT_CRASH && incident->signal == SIGABRT && on_rejection &&
        incident->time_ns - diagnosis->rejection.error->last_ns < NS_PER_SECOND)
        return on_rejection;
    if (diagnosis->verdict == VERDICT_CRASH)
        return for_crash(incident);
    if (incident->error == ERROR_CONTAINED)
        return "Check this program's accesses to other GPUs' memory, and look for a peer that "
               "failed or freed its memory first.";
    if (diagnosis->error && diagnosis->error->outside)
        return "Look for an earlier failure in the other processes and devices that share this GPU "
               "or its links.";
    if (diagnosis->verdict == VERDICT_HANG && diagnosis->assertion)
        return "Fix what failed the assertion first: the hang may only follow from it.";
    if (!diagnosis->blame.suspects.count)
        return NULL;
    if (diagnosis->blame.confidence == CONFIDENCE_RANGE)
        return for_range(diagnosis, arena);
    const struct suspect *first = diagnosis->blame.suspects.items;
    const char *advice = diagnosis->verdict == VERDICT_HANG ? for_hang(incident, first)
                                                            : for_fault(diagnosis, first, arena);
    return with_origin(advice ? fill(advice, NULL, diagnosis, arena) : NULL, diagnosis, arena);
}
