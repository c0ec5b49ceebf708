#include "capsule/plan.h"

#include "analyze/blame/blame.h"
#include "analyze/blame/candidates.h"
#include "analyze/blame/reruns.h"
#include "analyze/common/names.h"
#include "analyze/values/extent.h"
#include "report/words/things.h"
#include "support/words.h"
#include "trace/lookup.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
    MAX_NEEDS = 1024,
    MAX_TABLE_BYTES = 1 << 20,
    MAX_WORDS_WITHOUT_POINTER = 1024,
    SMALL_BUFFER = 1 << 20,
    HEAD_SIZE = 256 * 1024,
    SUSPECTS_WITH_HEADS = 32,
};

static uint32_t memory_of(const struct incident_index *index,
                          const struct trace_allocation *allocation)
{
    return trace_signature(index->dictionary, allocation->signature)->memory;
}

static bool uses_imported_memory(const struct work *work)
{
    for (struct argument argument = {0}; work_next_argument(work, &argument);) {
        struct address_facts facts = extent_of(work, argument.value).facts;
        if (facts.class == ADDRESS_LIVE &&
            memory_of(work->index, facts.allocation) == GTRACE_MEMORY_IPC)
            return true;
    }
    return false;
}

static const char *refusal_of(const struct plan *plan, const struct work *work)
{
    const struct trace_signature *call = work->signature;
    if (call->device != plan->device)
        return "it ran on another GPU than the first suspect";
    if (call->kind != GTRACE_KIND_LAUNCH)
        return work->node && call->flags & GTRACE_FLAG_LINEAR ? NULL : "it is not a kernel";
    if (name_may_wait_for_peers(work->kernel->name) || uses_imported_memory(work))
        return "it may wait for other processes";
    if (work->kernel->launches_kernels)
        return "it launches kernels from the GPU";
    if (!call->block[0] || (work->kernel->parameters.count && !work->arguments->count))
        return "its parameters were not recorded";
    return NULL;
}

static int compare_steps(const void *left, const void *right)
{
    const struct plan_step *a = left, *b = right;
    if (a->stream != b->stream)
        return a->stream < b->stream ? -1 : 1;
    if (a->seemed_finished != b->seemed_finished)
        return a->seemed_finished ? -1 : 1;
    if (a->work.operation != b->work.operation)
        return a->work.operation < b->work.operation ? -1 : 1;
    return (a->node > b->node) - (a->node < b->node);
}

static struct plan_step step_of(const struct plan *plan, const struct suspect *suspect)
{
    return (struct plan_step){
        .work = work_of(plan->index, suspect->operation, suspect->node),
        .node = suspect_node_number(suspect),
        .stream = suspect->stream->stream,
        .seemed_finished = suspect->seemed_finished,
    };
}

struct plan_step *plan_find(const struct plan *plan, const struct suspect *suspect)
{
    struct plan_step wanted = step_of(plan, suspect);
    if (!plan->steps.count)
        return NULL;
    return bsearch(&wanted, plan->steps.items, plan->steps.count, sizeof(wanted), compare_steps);
}

static int compare_allocations(const void *left, const void *right)
{
    uint64_t a = (*(const struct trace_allocation *const *)left)->address;
    uint64_t b = (*(const struct trace_allocation *const *)right)->address;
    return (a > b) - (a < b);
}

/* A pool's memory is freed in its stream's order, so what the host has freed may still be there. */
static bool is_reachable(const struct plan *plan, const struct trace_allocation *allocation)
{
    const struct trace_signature *call =
        trace_signature(plan->index->dictionary, allocation->signature);
    const struct trace_device *device = incident_device(plan->incident, plan->device);
    bool is_peers = device && call->device < 64 && device->peers >> call->device & 1;
    if (call->memory == GTRACE_MEMORY_RESERVED || call->memory == GTRACE_MEMORY_PHYSICAL ||
        (allocation->freed_by && call->memory != GTRACE_MEMORY_POOL) ||
        (allocation->address | allocation->size) >> 56)
        return false;
    return call->memory != GTRACE_MEMORY_DEVICE || call->device == plan->device || is_peers;
}

bool plan_build(struct plan *plan, const struct trace_incident *incident,
                enum gtrace_markers markers, struct arena *arena)
{
    struct blame blame, all = {0};
    blame_incident(&blame, incident, markers, arena);
    *plan = (struct plan){.incident = incident, .index = incident_index_build(incident, arena)};
    if (!plan->index || !blame.suspects.count)
        return plan->index;
    plan->device = blame.suspects.items->signature->device;

    if (blame.suspects.count > 1)
        candidates_find(&all, incident, markers, true, arena);
    array_for_each(candidate, &(blame.suspects.count > 1 ? &all : &blame)->suspects) {
        struct plan_step step = step_of(plan, candidate);
        step.refusal = refusal_of(plan, &step.work);
        if (!candidate->from_device)
            (void)array_append(arena, &plan->steps, step);
    }
    if (plan->steps.count)
        qsort(plan->steps.items, plan->steps.count, sizeof(struct plan_step), compare_steps);
    array_for_each(suspect, &blame.suspects) {
        struct plan_step *step = plan_find(plan, suspect);
        if (step && array_append(arena, &plan->suspects, step))
            step->is_suspect = true;
    }
    array_for_each(allocation, &incident->allocations) {
        if (is_reachable(plan, allocation))
            (void)array_append(arena, &plan->live, allocation);
    }
    if (plan->live.count)
        qsort(plan->live.items, plan->live.count, sizeof(*plan->live.items), compare_allocations);
    return !arena->failed;
}

struct need_search {
    const struct work *work;
    need_list needs;
    struct arena *arena;
};

/* True if the value points to memory that is there. */
static bool add_need(struct need_search *search, const struct argument *argument, uint64_t value,
                     bool indirect)
{
    struct extent extent = extent_of(search->work, value);
    struct address_facts facts = extent.facts;
    const struct incident_index *index = search->work->index;
    bool is_pointer = !indirect && argument->size == sizeof(value);
    const struct trace_device *device =
        incident_device(index->incident, search->work->signature->device);
    bool is_known = facts.class == ADDRESS_LIVE ||
                    (facts.allocation && memory_of(index, facts.allocation) == GTRACE_MEMORY_POOL);
    bool is_unknown =
        (facts.class == ADDRESS_UNKNOWN &&
         may_be_untraced_pointer(search->work, argument, value)) ||
        (facts.class == ADDRESS_HOST && is_pointer && device && device->reads_pageable_memory);
    if (!is_known && !is_unknown)
        return false;
    array_for_each(need, &search->needs) {
        if (need->pointer == value)
            return true;
    }
    struct need need = {.argument = *argument,
                        .indirect = indirect,
                        .pointer = value,
                        .start = extent.end ? extent.start : value,
                        .end = extent.end ? extent.end : value + 1,
                        .allocation = facts.allocation};
    if (search->needs.count < MAX_NEEDS)
        (void)array_append(search->arena, &search->needs, need);
    return true;
}

/* A pair of integers may spell an address inside a buffer, but hardly that of its start. */
static bool is_stored_pointer(const struct work *work, uint64_t word)
{
    if (is_like_address(word))
        return true;
    if (!word || !index_range(work->index, word))
        return false;
    struct extent extent = extent_of(work, word);
    return extent.tensor ? extent.tensor->address == word
                         : extent.facts.allocation && extent.facts.allocation->address == word;
}

static void follow_pointers(struct need_search *search, struct need table,
                            const struct memory_source *memory)
{
    uint64_t words[MAX_WORDS_WITHOUT_POINTER] = {0}, at = roundup(table.pointer, sizeof(*words));
    for (bool found = true; found && at < table.end && at - table.pointer < MAX_TABLE_BYTES;
         at += sizeof(words)) {
        uint64_t size = source_extent(memory, at, MIN(table.end - at, sizeof(words)));
        if (!source_read(memory, at, words, size))
            return;
        found = false;
        for (size_t i = 0; i < size / sizeof(*words); i++)
            found |= is_stored_pointer(search->work, words[i]) &&
                     add_need(search, &table.argument, words[i], true);
    }
}

static need_list needs_of(const struct plan_step *step, const struct capsule_code *code,
                          const struct memory_source *memory, struct arena *arena)
{
    struct need_search search = {.work = &step->work, .arena = arena};
    for (struct argument argument = {0}; work_next_argument(&step->work, &argument);)
        add_need(&search, &argument, argument.value, false);
    if (step->refusal || step->work.signature->kind != GTRACE_KIND_LAUNCH)
        return search.needs;
    for (size_t i = 0; code && i < code->variables.count; i++) {
        const struct trace_mapping *variable = &code->variables.items[i];
        struct need need = {.variable = variable->path,
                            .pointer = variable->start,
                            .start = variable->start,
                            .end = variable->end};
        if (need.variable && need.start < need.end && need.end >> 56 == 0)
            (void)array_append(arena, &search.needs, need);
    }
    for (size_t i = 0; i < search.needs.count; i++) {
        size_t before = search.needs.count;
        follow_pointers(&search, search.needs.items[i], memory);
        for (; before < search.needs.count; before++)
            search.needs.items[before].variable = search.needs.items[i].variable;
    }
    return search.needs;
}

void plan_find_needs(struct plan *plan, const struct capsule *capsule,
                     const struct memory_source *memory, struct arena *arena)
{
    array_for_each(step, &plan->steps)
        step->needs = needs_of(step, capsule_code(capsule, step->work.kernel->code), memory, arena);
}

struct wanted_range {
    bool is_urgent;
    struct span span;
};

typedef ARRAY(struct wanted_range) wanted_list;

static int compare_wanted(const void *left, const void *right)
{
    const struct wanted_range *a = left, *b = right;
    uint64_t size = a->span.end - a->span.start, other = b->span.end - b->span.start;
    if (a->is_urgent != b->is_urgent)
        return a->is_urgent ? -1 : 1;
    if (size != other)
        return size < other ? -1 : 1;
    return (a->span.start > b->span.start) - (a->span.start < b->span.start);
}

static void want(wanted_list *wanted, uint64_t start, uint64_t end, bool is_urgent,
                 struct arena *arena)
{
    struct span pages = {start / CAPSULE_PAGE * CAPSULE_PAGE, roundup(end, CAPSULE_PAGE)};
    (void)array_append(arena, wanted,
                       (struct wanted_range){is_urgent || end - start <= SMALL_BUFFER, pages});
}

/* The start of a buffer that is too large still shows its values. */
static wanted_list all_wanted(const struct plan *plan, struct arena *arena)
{
    wanted_list wanted = {0};
    for (size_t i = 0; i < plan->suspects.count && i < SUSPECTS_WITH_HEADS; i++) {
        array_for_each(need, &plan->suspects.items[i]->needs)
            want(&wanted, need->pointer, MIN(need->end, need->pointer + HEAD_SIZE), true, arena);
    }
    array_for_each(step, &plan->steps) {
        bool is_first = plan->suspects.count && step == plan->suspects.items[0];
        for (size_t i = 0; !step->refusal && i < step->needs.count; i++)
            want(&wanted, step->needs.items[i].start, step->needs.items[i].end, is_first, arena);
    }
    if (wanted.count)
        qsort(wanted.items, wanted.count, sizeof(*wanted.items), compare_wanted);
    return wanted;
}

struct memory_source plan_choose_memory(const struct plan *plan, const struct memory_source *memory,
                                        uint64_t budget, struct arena *arena)
{
    CLEANUP(arena_deinit) struct arena scratch = {0};
    wanted_list wanted = all_wanted(plan, &scratch);
    span_set pages = {0};
    struct memory_source chosen = *memory;
    chosen.readable = (span_set){0};
    array_for_each(range, &wanted) {
        uint64_t start = range->span.start, end = range->span.end;
        uint64_t cost = end - start - spans_overlap(&pages, start, end);
        if (!cost || cost > budget || !spans_overlap(&memory->readable, start, end))
            continue;
        budget -= cost;
        spans_add(&pages, start, end, &scratch);
        spans_for_each(part, spans_next, &memory->readable, start, end)
            spans_add(&chosen.readable, part.start, part.end, arena);
    }
    return chosen;
}

struct input_check {
    const struct capsule *capsule;
    const struct memory_source *memory;
    const struct memory_source *chosen;
    const char *left_out;
    struct arena *arena;
};

bool need_is_met(const struct need *need, const struct memory_source *memory)
{
    return source_extent(memory, need->start, need->end - need->start) == need->end - need->start;
}

static const char *missing_memory(const struct input_check *check, const struct need *need)
{
    struct arena *arena = check->arena;
    const char *name =
        need->variable ? words_format(arena, "the variable %s %s", name_bare(need->variable).text,
                                      need->indirect ? "leads to" : "is in")
                       : words_format(arena, "%s %s", argument_name(&need->argument, arena),
                                      need->indirect ? "leads to" : "points to");
    bool was_left_out = need_is_met(need, check->memory);
    const char *reason =
        was_left_out ? NULL : check->memory->why_not(check->memory->context, need->allocation);
    if (reason)
        return words_format(arena, "%s memory that %s", name, reason);
    return words_format(arena, "%s %s%s, which %s", name,
                        need->start == need->pointer ? "up to " : "",
                        words_bytes(arena, need->end - need->start),
                        was_left_out ? check->left_out : "did not fit in the capsule");
}

static const char *missing_state(const struct work *work, const struct capsule_code *code,
                                 struct arena *arena)
{
    if (code && code->variable)
        return words_format(arena,
                            "its module has variables, such as %s, whose addresses the program "
                            "never asked for",
                            name_bare(code->variable).text);
    for (struct argument argument = {0}; work_next_argument(work, &argument);) {
        if (argument.value - 1 < work->index->incident->last_texture)
            return words_format(arena, "%s may be a texture, which cannot be saved",
                                argument_name(&argument, arena));
    }
    return NULL;
}

static void check_step(const struct input_check *check, struct plan_step *step)
{
    bool is_kernel = step->work.signature->kind == GTRACE_KIND_LAUNCH;
    const struct capsule_code *code = capsule_code(check->capsule, step->work.kernel->code);
    step->obstacle = step->refusal;
    if (step->refusal)
        return;
    bool has_some = false, has_buffers = false;
    array_for_each(need, &step->needs) {
        has_buffers |= need->allocation != NULL;
        has_some |= source_extent(check->chosen, need->pointer, 1) != 0;
        if (!step->obstacle && !need_is_met(need, check->chosen))
            step->obstacle = missing_memory(check, need);
    }
    step->can_run = (code || !is_kernel) && (has_some || !has_buffers);
    if (!is_kernel)
        step->obstacle = "it is not a kernel";
    else if (!code && (has_some || !has_buffers))
        step->obstacle = "its code was not saved";
    else if (!step->obstacle)
        step->obstacle = missing_state(&step->work, code, check->arena);
}

void plan_check(struct plan *plan, const struct capsule *capsule,
                const struct memory_source *memory, const struct memory_source *chosen,
                const char *left_out, struct arena *arena)
{
    array_for_each(step, &plan->steps)
        check_step(&(struct input_check){capsule, memory, chosen, left_out, arena}, step);
}
