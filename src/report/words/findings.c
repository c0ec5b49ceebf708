#include "report/words/findings.h"

#include "analyze/common/frames.h"
#include "analyze/common/names.h"
#include "report/words/things.h"
#include "support/units.h"
#include "support/words.h"
#include "trace/lookup.h"

#include <inttypes.h>
#include <string.h>

typedef const char *describer(const struct finding *finding, struct arena *arena);

static const char *who_called(const struct work *work, uint32_t signature, uint64_t time_ns,
                              struct arena *arena)
{
    const struct trace_dictionary *dictionary = work->index->dictionary;
    const struct trace_signature *call = trace_signature(dictionary, signature);
    return words_format(arena, "%s by %s, %s into the run", site_at(arena, dictionary, call->site),
                        words_thread(arena, dictionary, call->thread),
                        words_duration(arena, time_ns));
}

static const char *describe_freed(const struct finding *finding, struct arena *arena)
{
    const struct trace_allocation *allocation = finding->pointer.facts.allocation;
    const char *text =
        words_format(arena, "points into freed memory: %s, freed%s, and allocated%s.",
                     words_bytes(arena, allocation->size),
                     who_called(&finding->work, allocation->freed_by, allocation->freed_ns, arena),
                     who_called(&finding->work, allocation->signature, allocation->time_ns, arena));
    if (finding->pointer.facts.class == ADDRESS_LIVE)
        return words_join(arena, text, " ",
                          "The free came after this work was enqueued, and nothing made it wait.");
    if (finding->pointer.may_be_an_end)
        return words_join(arena, text, " ",
                          "It may instead be meant as the end of the buffer before it.");
    return text;
}

static const char *describe_host(const struct finding *finding, struct arena *arena)
{
    const struct trace_mapping *mapping = finding->pointer.facts.mapping;
    const char *where = "a host mapping";
    if (name_starts_with(mapping->path, "[heap]"))
        where = "the host's heap";
    else if (name_starts_with(mapping->path, "[stack"))
        where = "the host's stack";
    else if (name_starts_with(mapping->path, "/") && !name_starts_with(mapping->path, "/dev/zero"))
        where = words_format(arena, "the host's mapping of %s", name_of_file(mapping->path));
    return words_format(arena, "is a host address, in %s%s, and was never pinned or registered.",
                        where, mapping->readable ? "" : " that cannot be read");
}

static const char *describe_null(const struct finding *finding, struct arena *arena)
{
    if (finding->pointer.type.class != TYPE_POINTER && !finding->pointer.was_good)
        return "is zero: if the kernel takes it as a pointer, it is null.";
    if (finding->pointer.facts.class != ADDRESS_NULL)
        return words_format(arena, "looks like a null pointer plus %s.",
                            words_bytes(arena, finding->argument.value));
    return words_format(arena, "is %s.%s",
                        finding->argument.value ? "a small offset from a null pointer"
                                                : "a null pointer",
                        finding->guess ? " That is legal only if the kernel checks for it." : "");
}

static const char *describe_wrong_device(const struct finding *finding, struct arena *arena)
{
    const struct trace_dictionary *dictionary = finding->work.index->dictionary;
    const struct trace_signature *launch = finding->work.signature;
    const struct trace_signature *owner =
        trace_signature(dictionary, finding->pointer.facts.allocation->signature);
    const char *text =
        words_format(arena,
                     "is memory of GPU %" PRIu32 ", allocated%s, but the kernel ran on GPU %" PRIu32
                     ", and no peer access was seen enabled.",
                     owner->device, site_at(arena, dictionary, owner->site), launch->device);
    if (!finding->pointer.never_chose_device)
        return text;
    return words_format(
        arena,
        "%s %s never called cudaSetDevice, so it launched on GPU 0 with GPU %" PRIu32 "'s memory.",
        text, words_capital(arena, words_thread(arena, dictionary, launch->thread)), owner->device);
}

static const char *describe_misaligned(const struct finding *finding, struct arena *arena)
{
    const struct trace_dictionary *dictionary = finding->work.index->dictionary;
    const struct trace_allocation *allocation = finding->pointer.facts.allocation;
    uint32_t alignment = address_alignment(finding->argument.value);
    const char *need = "too little for any wider access";
    if (finding->pointer.type.alignment > alignment)
        need = words_format(arena, "but its type needs %" PRIu32, finding->pointer.type.alignment);
    return words_format(
        arena, "is aligned to %s, %s. It is %s into a buffer allocated%s.",
        words_counted(arena, alignment, "byte", "bytes"), need,
        words_counted(arena, finding->argument.value - allocation->address, "byte", "bytes"),
        site_at(arena, dictionary, trace_signature(dictionary, allocation->signature)->site));
}

static const char *describe_pointer(const struct finding *finding, struct arena *arena)
{
    static describer *const describers[] = {
        [FINDING_FREED_POINTER] = describe_freed,
        [FINDING_HOST_POINTER] = describe_host,
        [FINDING_NULL_POINTER] = describe_null,
        [FINDING_WRONG_DEVICE] = describe_wrong_device,
        [FINDING_MISALIGNED_POINTER] = describe_misaligned,
    };
    return words_format(
        arena, "%s (0x%" PRIx64 ") %s%s",
        words_capital(arena, argument_name(&finding->argument, arena)), finding->argument.value,
        finding->kind == FINDING_WILD_POINTER
            ? "points into no memory that this process has, on the GPU or on the host."
            : describers[finding->kind](finding, arena),
        finding->pointer.was_good ? " Earlier launches had a valid pointer there." : "");
}

/* " at model.py:19", or "". */
static const char *place_at(const struct finding *finding, enum finding_role role,
                            struct arena *arena)
{
    const struct finding_place *place = finding_place(finding, role);
    return site_at(arena, finding->work.index->dictionary, place ? place->site : 0);
}

/* "scale at model.py:19", or "". */
static const char *place_work(const struct finding *finding, enum finding_role role,
                              struct arena *arena)
{
    const struct finding_place *place = finding_place(finding, role);
    return place ? work_words(&place->work, arena) : "";
}

static const char *target_words(const struct finding *finding, struct arena *arena)
{
    return argument_target(&finding->work, &finding->argument, arena);
}

static const char *unordered_words(const struct finding *finding, struct arena *arena)
{
    const char *list = "";
    array_for_each(place, &finding->places) {
        if (place->role != ROLE_UNORDERED)
            continue;
        const struct work *work = &place->work;
        uint32_t stream = trace_stream(work->index->dictionary, work->signature->stream)->number;
        list = words_join(
            arena, list, " and ",
            words_format(arena, "%s (stream %" PRIu32 ")", work_words(work, arena), stream));
    }
    return list;
}

static const char *describe_race(const struct finding *finding, struct arena *arena)
{
    return words_format(arena,
                        "The buffer %s (0x%" PRIx64
                        ") was also given to %s, with no ordering between the "
                        "streams. It may have been overwritten while this still needed it.",
                        argument_place(&finding->argument, arena), finding->argument.value,
                        unordered_words(finding, arena));
}

static const char *describe_late_copy(const struct finding *finding, struct arena *arena)
{
    const struct finding_place *copy = finding_place(finding, ROLE_UNORDERED);
    return words_format(arena,
                        "The buffer %s is filled by %s, with no ordering between the streams. %s",
                        argument_place(&finding->argument, arena), unordered_words(finding, arena),
                        copy && index_had_its_turn(copy->work.index, copy->work.operation)
                            ? "It may have been read too early."
                            : "That copy had not been seen to start.");
}

static const char *describe_stale_graph(const struct finding *finding, struct arena *arena)
{
    const struct finding_place *writer = finding_place(finding, ROLE_WRITER);
    const char *former = words_format(arena, "a tensor that was made%s and freed%s",
                                      place_at(finding, ROLE_ALLOCATED, arena),
                                      place_at(finding, ROLE_FREED, arena));
    if (writer)
        return words_format(arena,
                            "A graph may have overwritten %s. Its node %" PRIu32
                            ", %s, still holds that address, from %s.",
                            target_words(finding, arena), writer->work.node->number,
                            work_words(&writer->work, arena), former);
    const char *text = words_format(arena, "The graph captured %s as %s before this replay.",
                                    argument_name(&finding->argument, arena), former);
    if (!finding->tenant)
        return text;
    return words_format(arena, "%s That memory now belongs to a tensor made%s.", text,
                        site_at(arena, finding->work.index->dictionary, finding->tenant->site));
}

static const char *describe_overrun(const struct finding *finding, struct arena *arena)
{
    return words_format(
        arena,
        "%s lies right %s one that was made%s. Since its last use, %s was given that "
        "neighbour, and may have overwritten it by writing out of bounds.",
        words_capital(arena, target_words(finding, arena)),
        finding->neighbour->address > finding->argument.value ? "before" : "after",
        site_at(arena, finding->work.index->dictionary, finding->neighbour->site),
        place_work(finding, ROLE_WRITER, arena));
}

/* Each line is named once. */
static const char *describe_origin(const struct finding *finding, struct arena *arena)
{
    static const char *const verbs[] = {
        [LAST_USE_SURE] = "was last",
        [LAST_USE_NOT_LAST] = "was",
        [LAST_USE_DOUBTFUL] = "may last have been",
    };
    const char *at = place_at(finding, ROLE_ALLOCATED, arena);
    const char *story = *at ? words_format(arena, "was allocated%s", at) : "";
    bool is_one_line = *at && strcmp(at, place_at(finding, ROLE_BEFORE, arena)) == 0;
    if (finding_place(finding, ROLE_BEFORE) &&
        !(is_one_line && finding->last_use == LAST_USE_DOUBTFUL))
        story = words_join(arena, is_one_line ? "" : story, ", and ",
                           words_format(arena, "%s given to %s", verbs[finding->last_use],
                                        place_work(finding, ROLE_BEFORE, arena)));
    return words_format(arena, "%s %s.", words_capital(arena, target_words(finding, arena)), story);
}

static const char *change_words(const struct launch_change *change,
                                const struct trace_signature *then,
                                const struct trace_signature *now, struct arena *arena)
{
    switch (change->kind) {
    case CHANGE_GRID:
        return words_format(arena, "the grid from %s to %s", format_shape(then->grid).text,
                            format_shape(now->grid).text);
    case CHANGE_BLOCK:
        return words_format(arena, "the block from %s to %s", format_shape(then->block).text,
                            format_shape(now->block).text);
    case CHANGE_SHARED_BYTES:
        return words_format(arena, "shared memory from %s to %s",
                            words_bytes(arena, then->shared_bytes),
                            words_bytes(arena, now->shared_bytes));
    case CHANGE_INTEGER:
        return words_format(arena, "parameter %" PRIu32 " from %" PRId64 " to %" PRId64,
                            change->argument.parameter, change->from, change->to);
    default:
        return words_format(arena, "the alignment of %s from at least %" PRId64 " to %s",
                            argument_name(&change->argument, arena), change->from,
                            words_counted(arena, (uint64_t)change->to, "byte", "bytes"));
    }
}

static const char *describe_changes(const struct finding *finding, struct arena *arena)
{
    const struct finding_place *good = finding_place(finding, ROLE_LAST_GOOD);
    const char *list = "";
    for (size_t i = 0; good && i < finding->changes.count; i++)
        list = words_join(arena, list, "; ",
                          change_words(&finding->changes.items[i], good->work.signature,
                                       finding->work.signature, arena));
    return words_format(arena, "Changed since the kernel's last good launch from this line: %s.",
                        list);
}

static const char *describe_sharing(const struct finding *finding, struct arena *arena)
{
    const char *users = "";
    array_for_each(place, &finding->places)
        users = words_join(arena, users, ", and ",
                           words_format(arena, "%s it by %s", finding_role_name(place->role),
                                        work_words(&place->work, arena)));
    return words_format(arena, "The buffer %s may have been used %s.",
                        argument_place(&finding->argument, arena), users);
}

static const char *describe_wait(const struct finding *finding, struct arena *arena)
{
    switch (finding->work.signature->kind) {
    case GTRACE_KIND_WAIT_VALUE:
        return "It waits for a value in memory that nothing has written.";
    case GTRACE_KIND_HOST_FUNCTION:
        return "The stream waits for a host function to return.";
    case GTRACE_KIND_WAIT_EVENT:
        return "It waits for an event, behind work on another stream.";
    default:
        if (finding->collective)
            return words_format(arena, "This NCCL kernel is waiting for peers, in %s.",
                                collective_words(finding->collective, arena));
        return words_format(
            arena, "This %skernel is waiting for peers: it ends only when every rank has joined.",
            name_is_collective(finding->work.kernel->name) ? "NCCL " : "");
    }
}

const char *finding_words(const struct finding *finding, struct arena *arena)
{
    static describer *const describers[] = {
        [FINDING_STREAM_RACE] = describe_race,        [FINDING_LATE_COPY] = describe_late_copy,
        [FINDING_STALE_GRAPH] = describe_stale_graph, [FINDING_OVERRUN] = describe_overrun,
        [FINDING_ORIGIN] = describe_origin,           [FINDING_CHANGED] = describe_changes,
        [FINDING_SHARED_BUFFER] = describe_sharing,   [FINDING_WAITING] = describe_wait,
    };
    return (describers[finding->kind] ? describers[finding->kind] : describe_pointer)(finding,
                                                                                      arena);
}
