/*
 * An argument that looks like a bad pointer is often nothing of the kind: structs carry padding and
 * stale bytes, and many pointers are optional. So an argument is accused only on signs that it is a
 * pointer: its declared type, its company, or what it held in the kernel's earlier launches.
 */
#include "analyze/findings/arguments.h"

#include "analyze/common/frames.h"
#include "analyze/common/names.h"
#include "analyze/incident/fault.h"
#include "analyze/incident/ordering.h"
#include "trace/errors.h"
#include "trace/lookup.h"

enum {
    MAX_ACCUSATIONS = 8,
    POINTER_ARRAY = 128,
    MAX_GUESSES = 3, /* more than this is garbage, not mistakes */
};

#define FARTHEST_OFFSET (1ULL << 34)

enum judgement {
    INNOCENT,
    LAST_RESORT, /* a guess that stands only if there is nothing better */
    GUESS,
    FACT,
};

struct argument_check {
    struct work work;
    struct arena *arena;
    struct prototype prototype;
    struct launch_history history;
    const struct trace_device *device; /* may be NULL */
    bool in_library;                   /* the kernel is a library's or a compiler's */
    bool has_valid_pointer;
    bool may_guess; /* the error is one that any bad pointer raises */
    struct {
        struct finding accusation;
        enum judgement judgement;
    } accused[MAX_ACCUSATIONS];
    size_t accused_count;
};

/* Why an argument may be taken for a pointer that the kernel uses. */
struct pointer_signs {
    bool whole;            /* it is a parameter by itself */
    bool declared;         /* as a pointer */
    bool in_pointer_array; /* its parameter is nothing but GPU addresses */
    bool was_valid;        /* it was a valid pointer in the kernel's earlier launches */
    bool was_as_bad;       /* it was as bad in a launch that finished */
};

static uint32_t memory_of(const struct argument_check *check,
                          const struct trace_allocation *allocation)
{
    uint32_t signature = allocation ? allocation->signature : 0;
    return trace_signature(check->work.index->dictionary, signature)->memory;
}

static bool is_on_another_gpu(const struct argument_check *check,
                              const struct trace_allocation *allocation)
{
    const struct trace_signature *owner =
        trace_signature(check->work.index->dictionary, allocation->signature);
    bool peer = check->device && owner->device < 64 && (check->device->peers >> owner->device & 1);
    return memory_is_on_device(owner->memory) && owner->memory != GTRACE_MEMORY_MANAGED &&
           owner->device != check->work.signature->device && !peer;
}

static bool is_valid(const struct argument_check *check, struct address_facts facts)
{
    return facts.class == ADDRESS_LIVE && !is_on_another_gpu(check, facts.allocation);
}

static bool is_array_of_pointers(const struct argument_check *check,
                                 const struct argument *argument)
{
    if (argument->size > POINTER_ARRAY || argument->size % sizeof(uint64_t))
        return false;
    for (size_t offset = 0; offset < argument->size; offset += sizeof(uint64_t)) {
        struct argument other = {.value =
                                     argument_at(check->work.arguments, argument->start + offset)};
        if (!work_address(&check->work, &other).allocation)
            return false;
    }
    return true;
}

static bool is_as_bad(const struct argument_check *check, const struct finding *accusation,
                      uint64_t value, struct address_facts facts)
{
    if (accusation->kind == FINDING_MISALIGNED_POINTER)
        return address_alignment(value) <= address_alignment(accusation->argument.value);
    return facts.class == accusation->pointer.facts.class && !is_valid(check, facts);
}

/* A library reuses one kernel for many jobs, so only launches of the same job count. */
static void consult_history(const struct argument_check *check, const struct finding *accusation,
                            struct pointer_signs *signs)
{
    const struct trace_signature *now = check->work.signature;
    size_t valid = 0, alike = 0;
    for (size_t i = 0; i < check->history.count && !signs->was_as_bad; i++) {
        const struct trace_operation *launch = check->history.launches[i];
        const struct trace_signature *then =
            trace_signature(check->work.index->dictionary, launch->signature);
        uint64_t value = argument_at(&launch->arguments, accusation->argument.position);
        struct address_facts facts = index_address(check->work.index, value, launch->entered_ns);
        /* What is foreign memory here was at home on the GPU that the launch ran on. */
        signs->was_as_bad =
            is_as_bad(check, accusation, value, facts) &&
            (accusation->kind != FINDING_WRONG_DEVICE || then->device == now->device);
        valid += facts.class == ADDRESS_LIVE;
        alike += then->site == now->site && then->grid[0] == now->grid[0];
    }
    signs->was_valid = !signs->was_as_bad && valid && valid == check->history.count &&
                       (!check->in_library || alike >= 2);
}

static bool ends_another_buffer(const struct argument_check *check, uint64_t address)
{
    struct argument last_byte = {.value = address - 1};
    struct address_facts before = work_address(&check->work, &last_byte);
    if (before.class != ADDRESS_LIVE)
        return false;
    for (struct argument argument = {0}; work_next_argument(&check->work, &argument);) {
        if (argument.value >= before.allocation->address && argument.value < address)
            return true;
    }
    return false;
}

static bool was_freed_under_graph(const struct argument_check *check,
                                  const struct trace_allocation *allocation)
{
    const struct trace_incident *incident = check->work.index->incident;
    uint32_t graph = check->work.operation->graph;
    if (!allocation || !check->work.node || !graph || graph > incident->graphs.count)
        return false;
    uint64_t built_ns = incident->graphs.items[graph - 1].built_ns;
    return allocation->time_ns <= built_ns && built_ns <= allocation->freed_ns;
}

static enum judgement judge_freed(const struct argument_check *check, struct finding *accusation,
                                  struct pointer_signs signs)
{
    const struct trace_allocation *allocation = accusation->pointer.facts.allocation;
    bool trusted = signs.declared || signs.in_pointer_array || signs.was_valid;
    if (accusation->pointer.facts.class == ADDRESS_LIVE)
        return trusted || !check->in_library ? GUESS : INNOCENT;
    if (was_freed_under_graph(check, allocation))
        return trusted || !check->in_library ? FACT : GUESS;
    /* Small freed blocks stay mapped, so a launch can get away with using one. */
    if (signs.was_as_bad && (check->in_library || !signs.whole))
        return INNOCENT;
    if (!signs.was_valid && ends_another_buffer(check, accusation->argument.value)) {
        accusation->pointer.may_be_an_end = true;
        return check->in_library || signs.was_as_bad ? INNOCENT : GUESS;
    }
    if (trusted)
        return FACT;
    if (!check->in_library)
        return GUESS;
    return !check->history.count && allocation && accusation->argument.value == allocation->address
               ? LAST_RESORT
               : INNOCENT;
}

static enum judgement judge_host(const struct argument_check *check, struct finding *accusation,
                                 struct pointer_signs signs)
{
    if (signs.declared || (!check->in_library && (signs.whole || signs.was_valid)))
        return FACT;
    if (signs.was_valid)
        return GUESS;
    bool plausible = !check->in_library && !check->history.count &&
                     accusation->argument.value % 4 == 0 &&
                     !name_starts_with(accusation->pointer.facts.mapping->path, "[stack") &&
                     (accusation->argument.size <= SMALL_STRUCT || !check->has_valid_pointer);
    return plausible ? LAST_RESORT : INNOCENT;
}

static enum judgement judge_null(const struct argument_check *check, struct finding *accusation,
                                 struct pointer_signs signs)
{
    if (accusation->argument.value && !signs.declared &&
        !(signs.was_valid && accusation->pointer.facts.class != ADDRESS_NULL))
        return INNOCENT;
    if (signs.was_valid)
        return check->in_library ? GUESS : FACT;
    if (check->in_library)
        return INNOCENT;
    if (signs.declared)
        return check->has_valid_pointer ? LAST_RESORT : GUESS;
    bool plausible =
        signs.whole || (accusation->argument.size <= SMALL_STRUCT && !check->has_valid_pointer);
    return plausible && !check->history.count ? LAST_RESORT : INNOCENT;
}

static enum judgement judge_wrong_device(const struct argument_check *check,
                                         struct finding *accusation, struct pointer_signs signs)
{
    bool trusted =
        signs.declared || signs.in_pointer_array || signs.was_valid || !check->has_valid_pointer;
    if (!trusted && check->in_library)
        return INNOCENT;
    /* Pools and mapped ranges are opened to peers by calls that are not traced. */
    bool known = memory_of(check, accusation->pointer.facts.allocation) == GTRACE_MEMORY_DEVICE;
    return trusted && known ? FACT : GUESS;
}

static enum judgement judge_misaligned(const struct argument_check *check,
                                       struct finding *accusation, struct pointer_signs signs)
{
    uint32_t alignment = address_alignment(accusation->argument.value);
    if (signs.declared && accusation->pointer.type.alignment > alignment)
        return FACT;
    if (check->work.index->incident->error != ERROR_MISALIGNED)
        return INNOCENT;
    if (signs.was_valid)
        return GUESS;
    return signs.declared || signs.in_pointer_array || !check->in_library ? LAST_RESORT : INNOCENT;
}

static enum judgement judge_wild(const struct argument_check *check, struct finding *accusation,
                                 struct pointer_signs signs)
{
    (void)accusation;
    return !check->in_library && (signs.declared || (signs.whole && signs.was_valid)) ? GUESS
                                                                                      : INNOCENT;
}

/* Stream-ordered frees and unmapping do not wait for work that is already enqueued. */
static bool was_freed_meanwhile(const struct argument_check *check,
                                const struct trace_allocation *allocation)
{
    struct incident_index *index = check->work.index;
    uint32_t memory = memory_of(check, allocation);
    if (!allocation->freed_by || (memory != GTRACE_MEMORY_POOL && memory != GTRACE_MEMORY_MAPPED) ||
        trace_signature(index->dictionary, allocation->freed_by)->stream ==
            trace_signature(index->dictionary, check->work.operation->signature)->stream ||
        !index_is_pending(index, check->work.operation) ||
        !index_spend(index, index->incident->recent.count))
        return false;
    CLEANUP(arena_deinit) struct arena scratch = {0};
    const bool *ordered = ordering_around(index, check->work.operation, &scratch);
    for (size_t i = 0; ordered && i < index->incident->recent.count; i++) {
        const struct trace_operation *call = &index->incident->recent.items[i];
        if (call->signature == allocation->freed_by &&
            call->memory.address == allocation->address &&
            call->entered_ns >= check->work.operation->entered_ns)
            return !ordered[i] && index_had_its_turn(index, call);
    }
    return false;
}

static bool gpu_can_read(const struct argument_check *check, struct address_facts facts)
{
    if (!check->device || !check->device->reads_pageable_memory)
        return false;
    if (facts.class == ADDRESS_HOST)
        return facts.mapping->readable;
    return facts.class == ADDRESS_FREED &&
           memory_of(check, facts.allocation) == GTRACE_MEMORY_REGISTERED;
}

/*
 * A view into storage that was freed is null plus its offset. A program that is not
 * position-independent, as Python often is not, lies at such addresses too. But a framework gives
 * its own kernels no host memory, and nobody gives a kernel the interpreter's image.
 */
static bool is_offset_from_null(const struct argument_check *check,
                                const struct finding *accusation)
{
    const struct trace_dictionary *dictionary = check->work.index->dictionary;
    const struct trace_signature *launch = check->work.signature;
    struct address_facts facts = accusation->pointer.facts;
    if (accusation->argument.value > UINT32_MAX || facts.allocation)
        return false;
    return site_passes_through(dictionary, launch->site, "libtorch_cuda") ||
           (facts.mapping && name_starts_with(name_of_file(facts.mapping->path), "python"));
}

/* Sets the kind of bad pointer that the argument looks like, if any. */
static bool looks_bad(const struct argument_check *check, struct finding *accusation)
{
    static const enum finding_kind kinds[] = {
        [ADDRESS_NULL] = FINDING_NULL_POINTER,
        [ADDRESS_FREED] = FINDING_FREED_POINTER,
        [ADDRESS_HOST] = FINDING_HOST_POINTER,
        [ADDRESS_WILD] = FINDING_WILD_POINTER,
    };
    struct address_facts facts = accusation->pointer.facts;
    if (facts.class == ADDRESS_UNKNOWN || gpu_can_read(check, facts))
        return false;
    if (is_offset_from_null(check, accusation))
        accusation->kind = FINDING_NULL_POINTER;
    else if (facts.class != ADDRESS_LIVE)
        accusation->kind = kinds[facts.class];
    else if (is_on_another_gpu(check, facts.allocation))
        accusation->kind = FINDING_WRONG_DEVICE;
    else if (was_freed_meanwhile(check, facts.allocation))
        accusation->kind = FINDING_FREED_POINTER;
    else if (address_alignment(accusation->argument.value) < 16)
        accusation->kind = FINDING_MISALIGNED_POINTER;
    else
        return false;
    return true;
}

static enum judgement judge_parameter(const struct argument_check *check,
                                      struct finding *accusation)
{
    static enum judgement (*const judges[])(const struct argument_check *, struct finding *,
                                            struct pointer_signs) = {
        [FINDING_FREED_POINTER] = judge_freed,
        [FINDING_HOST_POINTER] = judge_host,
        [FINDING_NULL_POINTER] = judge_null,
        [FINDING_WRONG_DEVICE] = judge_wrong_device,
        [FINDING_MISALIGNED_POINTER] = judge_misaligned,
        [FINDING_WILD_POINTER] = judge_wild,
    };
    const struct argument *argument = &accusation->argument;
    if (argument->parameter && argument->parameter <= PROTOTYPE_LENGTH)
        accusation->pointer.type = check->prototype.parameters[argument->parameter - 1];
    struct pointer_signs signs = {
        .whole = argument->size == sizeof(uint64_t),
        .declared = accusation->pointer.type.class == TYPE_POINTER,
        .in_pointer_array =
            accusation->pointer.facts.allocation && is_array_of_pointers(check, argument),
    };
    consult_history(check, accusation, &signs);
    if ((signs.was_as_bad && accusation->kind != FINDING_FREED_POINTER) ||
        (accusation->pointer.type.class == TYPE_NUMBER && !signs.was_valid))
        return INNOCENT;
    accusation->pointer.was_good = signs.was_valid && accusation->kind != FINDING_WRONG_DEVICE;
    return judges[accusation->kind](check, accusation, signs);
}

/* The driver checks the addresses of a copy or a memset, but cannot know of a free to come. */
static enum judgement judge_address(const struct argument_check *check,
                                    const struct finding *accusation)
{
    if (accusation->kind != FINDING_FREED_POINTER ||
        !memory_is_on_device(memory_of(check, accusation->pointer.facts.allocation)))
        return INNOCENT;
    return accusation->pointer.facts.class == ADDRESS_FREED ? FACT : GUESS;
}

/* Keeps the best few, when there are more than a report can show. */
static void keep(struct argument_check *check, const struct finding *accusation,
                 enum judgement judgement)
{
    size_t slot = check->accused_count;
    if (slot == MAX_ACCUSATIONS) {
        for (slot = 0; slot < MAX_ACCUSATIONS && check->accused[slot].judgement >= judgement;)
            slot++;
    } else {
        check->accused_count++;
    }
    if (slot < MAX_ACCUSATIONS) {
        check->accused[slot].accusation = *accusation;
        check->accused[slot].accusation.guess = judgement != FACT;
        check->accused[slot].judgement = judgement;
    }
}

/* The driver's record settles a guess: the fault is at the pointer, or is nowhere near it. */
static enum judgement judge_by_record(const struct argument_check *check,
                                      const struct finding *accusation, enum judgement judgement)
{
    const struct trace_fault *fault = &check->work.index->incident->fault;
    const struct trace_allocation *freed =
        accusation->kind == FINDING_FREED_POINTER ? accusation->pointer.facts.allocation : NULL;
    uint64_t pointer = accusation->argument.value;
    if (!fault->kind || judgement == INNOCENT || judgement == FACT)
        return judgement;
    /* Many arguments may be zero, and a page does not say which of them was used. */
    if (pointer && (freed ? fault_lies_in(fault, freed->address, freed->size)
                          : fault_lies_in(fault, pointer, 1)))
        return FACT;
    return fault_lies_in(fault, pointer, FARTHEST_OFFSET) ? judgement : INNOCENT;
}

static void check_argument(struct argument_check *check, const struct argument *argument)
{
    struct finding accusation = {.work = check->work,
                                 .argument = *argument,
                                 .pointer.facts = work_address(&check->work, argument)};
    if (!looks_bad(check, &accusation))
        return;
    enum judgement judgement =
        argument->role ? judge_address(check, &accusation) : judge_parameter(check, &accusation);
    judgement = judge_by_record(check, &accusation, judgement);
    bool may_guess = check->may_guess || accusation.kind == FINDING_MISALIGNED_POINTER;
    if (judgement == FACT || (judgement != INNOCENT && may_guess))
        keep(check, &accusation, judgement);
}

static bool never_chose_device(const struct trace_incident *incident, uint32_t thread)
{
    array_for_each(state, &incident->threads) {
        if (state->thread == thread)
            return !state->chose_device;
    }
    return false;
}

static void accuse(struct finding finding, finding_list *findings, struct arena *arena)
{
    const struct trace_allocation *allocation = finding.pointer.facts.allocation;
    const struct trace_signature *launch = finding.work.signature;
    finding.pointer.never_chose_device =
        launch->device == 0 && never_chose_device(finding.work.index->incident, launch->thread);
    if (allocation)
        finding_add_call(&finding, ROLE_ALLOCATED, allocation->signature, allocation->time_ns,
                         arena);
    if (allocation && finding.kind == FINDING_FREED_POINTER)
        finding_add_call(&finding, ROLE_FREED, allocation->freed_by, allocation->freed_ns, arena);
    (void)array_append(arena, findings, finding);
}

static void report(const struct argument_check *check, finding_list *findings)
{
    size_t counts[FACT + 1] = {0};
    for (size_t i = 0; i < check->accused_count; i++)
        counts[check->accused[i].judgement]++;
    for (enum judgement level = FACT; level > INNOCENT; level--) {
        if ((level != FACT && counts[level] > MAX_GUESSES) ||
            (level == LAST_RESORT && counts[FACT] + counts[GUESS]))
            return;
        for (size_t i = 0; i < check->accused_count; i++) {
            if (check->accused[i].judgement == level)
                accuse(check->accused[i].accusation, findings, check->arena);
        }
    }
}

void arguments_check(struct incident_index *index, const struct trace_operation *operation,
                     const struct trace_node *node, finding_list *findings, struct arena *arena)
{
    uint32_t error = index->incident->error;
    if (error && !error_info(error)->bad_pointer)
        return;
    index_start_check(index);
    struct argument_check check = {
        .work = work_of(index, operation, node),
        .arena = arena,
        .may_guess = !error || error == ERROR_ILLEGAL_ADDRESS,
    };
    const struct work *work = &check.work;
    check.device = incident_device(index->incident, work->signature->device);
    check.in_library = launch_is_library_code(index->dictionary, work->signature);
    prototype_read(&check.prototype, work->kernel);
    index_history(index, operation, work->signature->kernel, work->arguments->count,
                  &check.history);
    for (struct argument argument = {0};
         !check.has_valid_pointer && work_next_argument(work, &argument);)
        check.has_valid_pointer = is_valid(&check, work_address(work, &argument));
    for (struct argument argument = {0}; work_next_argument(work, &argument);)
        check_argument(&check, &argument);
    report(&check, findings);
}
