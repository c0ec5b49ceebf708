#include "analyze/findings/accusation.h"

#include "analyze/common/names.h"
#include "analyze/common/words.h"
#include "trace/lookup.h"

#include "analyze/common/frames.h"

#include <inttypes.h>

/* Each says what the pointer is, to follow "Parameter 2 (0x7f00...) ". */
typedef const char *describer(const struct work *work, const struct accusation *accusation,
                              struct arena *arena);

static const char *who_called(const struct work *work, uint32_t signature, uint64_t time_ns,
                              struct arena *arena)
{
    const struct trace_dictionary *dictionary = work->index->dictionary;
    const struct trace_signature *call = trace_signature(dictionary, signature);
    return words_format(arena, "%s by %s, %s into the run", site_at(arena, dictionary, call->site),
                        words_thread(arena, dictionary, call->thread),
                        words_duration(arena, time_ns));
}

static const char *describe_freed(const struct work *work, const struct accusation *accusation,
                                  struct arena *arena)
{
    const struct trace_allocation *allocation = accusation->facts.allocation;
    const char *text =
        words_format(arena, "points into freed memory: %s, freed%s, and allocated%s.",
                     words_bytes(arena, allocation->size),
                     who_called(work, allocation->freed_by, allocation->freed_ns, arena),
                     who_called(work, allocation->signature, allocation->time_ns, arena));
    if (accusation->facts.class == ADDRESS_LIVE)
        return words_join(arena, text, " ",
                          "The free came after this work was enqueued, and nothing made it wait.");
    if (accusation->may_be_an_end)
        return words_join(arena, text, " ",
                          "It may instead be meant as the end of the buffer before it.");
    return text;
}

static const char *describe_host(const struct work *work, const struct accusation *accusation,
                                 struct arena *arena)
{
    (void)work;
    const struct trace_mapping *mapping = accusation->facts.mapping;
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

static const char *describe_null(const struct work *work, const struct accusation *accusation,
                                 struct arena *arena)
{
    (void)work;
    if (accusation->type.class != TYPE_POINTER && !accusation->was_good)
        return "is zero: if the kernel takes it as a pointer, it is null.";
    if (accusation->facts.class != ADDRESS_NULL)
        return words_format(arena, "looks like a null pointer plus %s.",
                            words_bytes(arena, accusation->argument.value));
    return words_format(
        arena, "is %s.%s",
        accusation->argument.value ? "a small offset from a null pointer" : "a null pointer",
        accusation->guess ? " That is legal only if the kernel checks for it." : "");
}

static bool never_chose_device(const struct trace_incident *incident, uint32_t thread)
{
    array_for_each(state, &incident->threads) {
        if (state->thread == thread)
            return !state->chose_device;
    }
    return false;
}

static const char *describe_wrong_device(const struct work *work,
                                         const struct accusation *accusation, struct arena *arena)
{
    const struct trace_dictionary *dictionary = work->index->dictionary;
    const struct trace_signature *launch = work->signature;
    const struct trace_signature *owner =
        trace_signature(dictionary, accusation->facts.allocation->signature);
    const char *text =
        words_format(arena,
                     "is memory of GPU %" PRIu32 ", allocated%s, but the kernel ran on GPU %" PRIu32
                     ", and no peer access was seen enabled.",
                     owner->device, site_at(arena, dictionary, owner->site), launch->device);
    if (launch->device != 0 || !never_chose_device(work->index->incident, launch->thread))
        return text;
    return words_format(
        arena,
        "%s %s never called cudaSetDevice, so it launched on GPU 0 with GPU %" PRIu32 "'s memory.",
        text, words_capital(arena, words_thread(arena, dictionary, launch->thread)), owner->device);
}

static const char *describe_misaligned(const struct work *work, const struct accusation *accusation,
                                       struct arena *arena)
{
    const struct trace_dictionary *dictionary = work->index->dictionary;
    const struct trace_allocation *allocation = accusation->facts.allocation;
    uint32_t alignment = address_alignment(accusation->argument.value);
    const char *need = "too little for any wider access";
    if (accusation->type.alignment > alignment)
        need = words_format(arena, "but its type needs %" PRIu32, accusation->type.alignment);
    return words_format(
        arena, "is aligned to %s, %s. It is %s into a buffer allocated%s.",
        words_counted(arena, alignment, "byte", "bytes"), need,
        words_counted(arena, accusation->argument.value - allocation->address, "byte", "bytes"),
        site_at(arena, dictionary, trace_signature(dictionary, allocation->signature)->site));
}

static const char *describe_wild(const struct work *work, const struct accusation *accusation,
                                 struct arena *arena)
{
    (void)work, (void)accusation, (void)arena;
    return "points into no memory that this process has, on the GPU or on the host.";
}

static void add_call(struct finding *finding, const char *role, const struct work *work,
                     uint32_t signature, uint64_t time_ns, struct arena *arena)
{
    struct finding_place place = {.role = role,
                                  .signature = signature,
                                  .site = trace_signature(work->index->dictionary, signature)->site,
                                  .time_ns = time_ns};
    (void)array_append(arena, &finding->places, place);
}

void accusation_report(const struct work *work, const struct accusation *accusation,
                       finding_list *findings, struct arena *arena)
{
    static describer *const describers[] = {
        [FINDING_FREED_POINTER] = describe_freed,
        [FINDING_HOST_POINTER] = describe_host,
        [FINDING_NULL_POINTER] = describe_null,
        [FINDING_WRONG_DEVICE] = describe_wrong_device,
        [FINDING_MISALIGNED_POINTER] = describe_misaligned,
        [FINDING_WILD_POINTER] = describe_wild,
    };
    const char *text = words_format(
        arena, "%s (0x%" PRIx64 ") %s%s",
        words_capital(arena, argument_name(&accusation->argument, arena)),
        accusation->argument.value, describers[accusation->kind](work, accusation, arena),
        accusation->was_good ? " Earlier launches had a valid pointer there." : "");
    struct finding *finding =
        finding_add(findings, accusation->kind, accusation->guess, text, arena);
    if (!finding)
        return;
    argument_tag(&accusation->argument, finding);
    const struct trace_allocation *allocation = accusation->facts.allocation;
    if (allocation)
        add_call(finding, "allocated", work, allocation->signature, allocation->time_ns, arena);
    if (allocation && accusation->kind == FINDING_FREED_POINTER)
        add_call(finding, "freed", work, allocation->freed_by, allocation->freed_ns, arena);
}
