#include "capsule/plan.h"

#include "analyze/blame/blame.h"
#include "analyze/blame/candidates.h"
#include "analyze/blame/reruns.h"
#include "analyze/common/names.h"
#include "analyze/common/words.h"
#include "analyze/values/extent.h"
#include "support/map.h"
#include "trace/lookup.h"

#include <stdlib.h>
#include <string.h>

enum {
    MAX_NEEDS = 1024,
    MAX_TABLE_BYTES = 1 << 20,
    MAX_WORDS_WITHOUT_POINTER = 1024,
};

/* The driver always reserves the 4 GiB below this, where a pair of small integers can fall. */
#define FIRST_USED_ADDRESS 0x301000000ULL
#define LAST_LOW_ADDRESS (1ULL << 40)

static uint32_t memory_of(const struct incident_index *index,
                          const struct trace_allocation *allocation)
{
    return trace_signature(index->dictionary, allocation->signature)->memory;
}

static bool uses_imported_memory(const struct work *work)
{
    for (struct word word = {0}; work_next_word(work, &word);) {
        struct address_facts facts = extent_of(work, word.value).facts;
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
        return call->flags & GTRACE_FLAG_LINEAR ? NULL : "it is not a kernel";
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
    if (a->work.operation != b->work.operation)
        return a->work.operation < b->work.operation ? -1 : 1;
    return (a->node > b->node) - (a->node < b->node);
}

static struct plan_step step_of(const struct plan *plan, const struct suspect *suspect)
{
    return (struct plan_step){
        .work = work_of(plan->index, suspect->operation, suspect->node),
        .node = suspect_node_number(suspect),
        .stream = suspect->stream,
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

/* Two 32-bit integers side by side can spell an address, but seldom with a large one first. */
static bool is_like_address(uint64_t value)
{
    return value >= FIRST_USED_ADDRESS && value >> 56 == 0 && (uint32_t)value >= 1U << 20;
}

/*
 * A struct's padding holds leftovers from the stack, and among them the driver's own addresses. So
 * there an address counts only if it is a module's variable, or lies low, where graphs allocate.
 */
static bool is_real_in_struct(const struct trace_incident *incident, uint64_t value)
{
    array_for_each(variable, &incident->variables) {
        if (value >= variable->start && value < variable->end)
            return true;
    }
    return value < LAST_LOW_ADDRESS;
}

/* True if the value points to memory that is there. */
static bool add_need(struct need_search *search, const struct word *word, uint64_t value,
                     bool indirect)
{
    struct extent extent = extent_of(search->work, value);
    struct address_facts facts = extent.facts;
    const struct incident_index *index = search->work->index;
    bool is_pointer = !indirect && word->size == sizeof(value);
    const struct trace_device *device =
        incident_device(index->incident, search->work->signature->device);
    bool is_known = facts.class == ADDRESS_LIVE ||
                    (facts.allocation && memory_of(index, facts.allocation) == GTRACE_MEMORY_POOL);
    bool is_unknown =
        (facts.class == ADDRESS_UNKNOWN && is_like_address(value) &&
         (is_pointer || indirect || is_real_in_struct(index->incident, value))) ||
        (facts.class == ADDRESS_HOST && is_pointer && device && device->reads_pageable_memory);
    if (!is_known && !is_unknown)
        return false;
    array_for_each(need, &search->needs) {
        if (need->pointer == value)
            return true;
    }
    struct need need = {*word, indirect, value, value, value + 1, NULL};
    if (is_known) {
        need.start = extent.start;
        need.end = extent.end;
        need.allocation = facts.allocation;
    }
    if (search->needs.count < MAX_NEEDS)
        (void)array_append(search->arena, &search->needs, need);
    return true;
}

static void follow_pointers(struct need_search *search, struct need table,
                            const struct saved_memory *memory)
{
    const uint8_t *bytes = NULL;
    uint64_t value, left = 0, at = (table.pointer + sizeof(value) - 1) & -sizeof(value);
    for (size_t since = 0; since < MAX_WORDS_WITHOUT_POINTER && at + sizeof(value) <= table.end &&
                           at - table.pointer < MAX_TABLE_BYTES;
         since++, at += sizeof(value), bytes += sizeof(value), left -= sizeof(value)) {
        if (!left && !(bytes = memory->find(memory->context, at, &left)))
            return;
        memcpy(&value, bytes, sizeof(value));
        if (is_like_address(value) && add_need(search, &table.word, value, true))
            since = 0;
    }
}

need_list plan_needs(const struct plan_step *step, const struct saved_memory *memory,
                     struct arena *arena)
{
    struct need_search search = {.work = &step->work, .arena = arena};
    for (struct word word = {0}; work_next_word(&step->work, &word);)
        add_need(&search, &word, word.value, false);
    for (size_t i = 0; step->work.signature->kind == GTRACE_KIND_LAUNCH && i < search.needs.count;
         i++)
        follow_pointers(&search, search.needs.items[i], memory);
    return search.needs;
}

static bool is_saved(const struct saved_memory *memory, uint64_t start, uint64_t end)
{
    uint64_t size = 0;
    return memory->find(memory->context, start, &size) && size >= end - start;
}

static const char *missing_memory(const struct need *need, const struct map *gaps,
                                  struct arena *arena)
{
    const char *name = words_format(arena, "%s %s", word_name(&need->word, arena),
                                    need->indirect ? "leads to" : "points to");
    if (!need->allocation)
        return words_format(arena, "%s memory that no traced call allocated, which was not saved",
                            name);
    const char *reason = map_get_pointer(gaps, need->allocation->address);
    if (reason)
        return words_format(arena, "%s memory that %s", name, reason);
    return words_format(arena, "%s %s%s, which did not fit in the capsule", name,
                        need->start == need->pointer ? "up to " : "",
                        words_bytes(arena, need->end - need->start));
}

static const char *missing_state(const struct work *work, const struct capsule_code *code,
                                 struct arena *arena)
{
    if (code && code->variable)
        return words_format(arena, "its module has variables, such as %s, which cannot be saved",
                            name_bare(code->variable).text);
    for (struct word word = {0}; work_next_word(work, &word);) {
        if (word.value - 1 < work->index->incident->last_texture)
            return words_format(arena, "%s may be a texture, which cannot be saved",
                                word_name(&word, arena));
    }
    return NULL;
}

static void check_step(struct plan_step *step, const struct capsule *capsule,
                       const struct map *gaps, struct arena *arena)
{
    struct saved_memory memory = capsule_memory(capsule);
    bool is_kernel = step->work.signature->kind == GTRACE_KIND_LAUNCH;
    const struct capsule_code *code = capsule_code(capsule, step->work.kernel->code);
    step->obstacle = step->refusal;
    if (step->refusal)
        return;
    step->needs = plan_needs(step, &memory, arena);
    bool has_some = false, has_buffers = false;
    array_for_each(need, &step->needs) {
        has_buffers |= need->allocation != NULL;
        has_some |= is_saved(&memory, need->pointer, need->pointer + 1);
        if (!step->obstacle && !is_saved(&memory, need->start, need->end))
            step->obstacle = missing_memory(need, gaps, arena);
    }
    step->can_run = (code || !is_kernel) && (has_some || !has_buffers);
    if (!is_kernel)
        step->obstacle = "it is not a kernel";
    else if (!code && (has_some || !has_buffers))
        step->obstacle = "its code was not saved";
    else if (!step->obstacle)
        step->obstacle = missing_state(&step->work, code, arena);
}

void plan_check(struct plan *plan, const struct capsule *capsule, struct arena *arena)
{
    CLEANUP(map_deinit) struct map gaps = {0};
    array_for_each(gap, &capsule->gaps) {
        if (gap->reason)
            map_put_pointer(&gaps, gap->address, (void *)gap->reason);
    }
    array_for_each(step, &plan->steps)
        check_step(step, capsule, &gaps, arena);
}
