#include "report/words/fault.h"

#include "analyze/common/frames.h"
#include "analyze/incident/fault.h"
#include "report/words/things.h"
#include "support/demangle.h"
#include "support/words.h"
#include "trace/lookup.h"

#include <inttypes.h>

/* A negative offset shows as one near the top of the 16 MiB that shared memory is addressed in. */
#define SHARED_WINDOW (INT64_C(1) << 24)

static const char *buffer_words(const struct fault_place *place, const struct work *work,
                                struct arena *arena)
{
    const char *at = site_at(arena, work->index->dictionary, place->site);
    const char *name = argument_target(work, &place->argument, arena);
    if (work_layout(work, place->argument.value)->type)
        return words_format(arena, "%s%s%s", name, *at ? " made" : "", at);
    if (!place->size)
        return name;
    return words_format(arena, "%s (%s%s%s)", name, words_bytes(arena, place->size),
                        *at ? ", allocated" : "", at);
}

static const char *freed_words(const struct trace_dictionary *dictionary,
                               const struct fault_place *place, struct arena *arena)
{
    const struct trace_allocation *freed = place->freed;
    bool was_mapped = trace_signature(dictionary, freed->signature)->memory == GTRACE_MEMORY_MAPPED;
    return words_format(arena, ", in %s that was %s%s", words_bytes(arena, freed->size),
                        was_mapped ? "unmapped" : "freed",
                        site_at(arena, dictionary, place->freed_site));
}

static const char *place_words(const struct fault_place *place, const struct work *work,
                               const struct trace_dictionary *dictionary, struct arena *arena)
{
    if (place->freed)
        return freed_words(dictionary, place, arena);
    if (place->kind == PLACE_NEAR_NULL)
        return ", which is a null pointer plus an offset";
    if (!place->kind || !work)
        return "";
    if (place->kind == PLACE_AT_POINTER)
        return words_format(arena, ", where %s points", argument_name(&place->argument, arena));
    const char *buffer = buffer_words(place, work, arena);
    const char *distance = words_bytes(arena, place->distance);
    if (place->is_remote)
        return words_format(arena, ", %s %s all of its arguments", distance,
                            place->kind == PLACE_PAST_END ? "above" : "below");
    const char *units = place->element_size > 1 ? "elements" : "bytes";
    switch (place->kind) {
    case PLACE_INSIDE:
        return words_format(arena, ", %s into %s", distance, buffer);
    case PLACE_OVERFLOWED:
        return words_format(arena, ", 2^32 %s below a place beyond 2^31 in %s", units, buffer);
    case PLACE_WRAPPED:
        return words_format(arena, ", just under 2^32 %s above the start of %s", units, buffer);
    case PLACE_LEAST_INT:
        return words_format(arena, ", 2^31 %s below %s", units, buffer);
    case PLACE_PAST_END:
        return words_format(arena, ", %s past the %s of its nearest argument, %s", distance,
                            place->size ? "end" : "start", buffer);
    default:
        return words_format(arena, ", %s before its nearest argument, %s", distance, buffer);
    }
}

static const char *shared_words(const struct diagnosis *diagnosis, const struct work *work,
                                struct arena *arena)
{
    const struct trace_incident *incident = diagnosis->incident;
    uint64_t reserved = reserved_shared_bytes(
        incident_device(incident, work ? work->signature->device : incident->device));
    int64_t offset = (int64_t)(incident->fault.address % SHARED_WINDOW) - (int64_t)reserved;
    offset -= offset >= SHARED_WINDOW / 2 ? SHARED_WINDOW : 0;
    const char *text =
        words_format(arena, "a shared-memory overrun, at offset %s%s", offset < 0 ? "-" : "",
                     words_count(arena, (uint64_t)(offset < 0 ? -offset : offset)));
    if (!work)
        return text;
    uint64_t declared = incident->fault.static_shared_bytes;
    declared = declared > reserved ? declared - reserved : 0;
    return words_format(
        arena, "%s. The launch asked for %s%s", text,
        words_counted(arena, work->signature->shared_bytes, "byte", "bytes"),
        declared ? words_format(arena, ", and the kernel declares %s", words_count(arena, declared))
                 : "");
}

static const char *record_words(const struct diagnosis *diagnosis, const struct work *work,
                                struct arena *arena)
{
    static const char *const accesses[] = {
        [GTRACE_ACCESS_UNKNOWN] = "an access to",
        [GTRACE_ACCESS_READ] = "a read from",
        [GTRACE_ACCESS_WRITE] = "a write to",
        [GTRACE_ACCESS_ATOMIC] = "an atomic operation on",
    };
    const struct trace_fault *fault = &diagnosis->incident->fault;
    const char *place =
        place_words(&diagnosis->place, work, &diagnosis->incident->dictionary, arena);
    switch (fault->kind) {
    case GTRACE_FAULT_PAGE:
        return words_format(arena, "%s the page at 0x%" PRIx64 "%s", accesses[fault->access],
                            fault->address, place);
    case GTRACE_FAULT_MISALIGNED:
        return words_format(arena, "a misaligned access to %s0x%" PRIx64 "%s",
                            fault_is_global(fault) ? "" : "shared or local memory, at ",
                            fault->address, place);
    case GTRACE_FAULT_SHARED:
        return shared_words(diagnosis, work, arena);
    case GTRACE_FAULT_LOCAL:
        return "an access outside the thread's stack";
    default:
        if (!fault_is_global(fault))
            return words_format(arena, "an access outside shared or local memory, at 0x%" PRIx64,
                                fault->address);
        return words_format(arena, "an access to 0x%" PRIx64 ", where no memory can be%s",
                            fault->address, place);
    }
}

const char *access_words(const struct diagnosis *diagnosis, struct arena *arena)
{
    const struct trace_incident *incident = diagnosis->incident;
    if (diagnosis->verdict != VERDICT_FAULT || !incident->fault.kind || !diagnosis->blame.index)
        return NULL;
    const struct work *work = diagnosis->culprit ? &diagnosis->culprit->work : NULL;
    const char *text =
        words_format(arena, "The driver recorded %s.", record_words(diagnosis, work, arena));
    const struct trace_instruction *located = &incident->postmortem.instruction;
    const char *kernel = trace_kernel(&incident->dictionary, incident->fault.kernel)->name;
    if (located->frames.count)
        return words_format(arena, "%s The instruction is at", text);
    if (!kernel)
        return text;
    return words_format(arena, "%s The instruction is %s+0x%" PRIx64 "%s.", text,
                        name_short_function(arena, kernel), incident->fault.offset,
                        located->function ? ", which has no line information" : "");
}
