#include "analyze/usage/summarize.h"

#include "analyze/common/dictionary_merge.h"
#include "analyze/usage/holders.h"
#include "trace/errors.h"
#include "trace/lookup.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_HISTORY = 32
};

struct summary_state {
    struct dictionary_merge merge;
    struct live_memory memory;
    struct map errors; /* positions in summary->errors plus one, by call, site and code */
    uint32_t refused_tid;
    uint32_t last_call;         /* in the segment's dictionary, until its batch ends */
    struct trace_census census; /* the latest, with the summary's sites */
};

void summary_deinit(struct summary *summary)
{
    if (summary->state) {
        dictionary_merge_deinit(&summary->state->merge);
        live_memory_deinit(&summary->state->memory);
        map_deinit(&summary->state->errors);
    }
    arena_deinit(&summary->arena);
    *summary = (struct summary){0};
}

static uint32_t memory_of(const struct summary *summary, uint32_t signature)
{
    return trace_signature(&summary->dictionary, signature)->memory;
}

static bool is_addressable(uint32_t memory)
{
    return memory != GTRACE_MEMORY_RESERVED && memory != GTRACE_MEMORY_PHYSICAL;
}

/* Virtual memory is listed once: by its handle, or in older traces by its mappings. */
static bool is_listed(const struct trace_signature *call)
{
    bool is_virtual = call->memory == GTRACE_MEMORY_MAPPED || !is_addressable(call->memory);
    return !is_virtual || trace_takes_gpu_memory(call->memory, call->flags);
}

static void add_to_history(struct summary *summary, const struct trace_allocation *allocation)
{
    uint32_t memory = memory_of(summary, allocation->signature);
    if (!summary->address || summary->address - allocation->address >= allocation->size ||
        memory == GTRACE_MEMORY_PHYSICAL)
        return;
    array_for_each(known, &summary->history) {
        if (!known->freed_by && known->address == allocation->address &&
            known->signature == allocation->signature)
            return; /* from a checkpoint as well as from its event */
    }
    if (summary->history.count == MAX_HISTORY) {
        memmove(summary->history.items, summary->history.items + 1,
                --summary->history.count * sizeof(*allocation));
        summary->history_omitted++;
    }
    (void)array_append(&summary->arena, &summary->history, *allocation);
}

static void add_allocation(struct summary *summary, struct trace_allocation allocation)
{
    allocation.signature = dictionary_merge_signature(&summary->state->merge, allocation.signature);
    const struct trace_signature *call =
        trace_signature(&summary->dictionary, allocation.signature);
    struct memory_refusal *refusal = &summary->refusal;
    if (refusal->signature && is_listed(call) && call->memory != GTRACE_MEMORY_IPC &&
        allocation.time_ns >= refusal->time_ns && allocation.size >= refusal->bytes)
        refusal->recovered = true;
    add_to_history(summary, &allocation);
    if (is_listed(call))
        live_memory_allocate(&summary->state->memory, allocation.signature, allocation.address,
                             allocation.size);
}

static void add_free(struct summary *summary, const struct trace_signature *call,
                     const struct trace_event *event)
{
    uint64_t address = event->memory.address;
    uint64_t span = call->memory == GTRACE_MEMORY_MAPPED ? event->memory.bytes : 0;
    array_for_each(held, &summary->history) {
        if (!held->freed_by && (held->address == address || held->address - address < span) &&
            is_addressable(memory_of(summary, held->signature)) == is_addressable(call->memory)) {
            held->freed_by = dictionary_merge_signature(&summary->state->merge, event->signature);
            held->freed_ns = event->time_ns;
        }
    }
    if (is_listed(call))
        live_memory_free(&summary->state->memory, address, span);
}

static void note_refusal(struct summary *summary, const struct trace_error_total *error)
{
    const struct trace_signature *call = trace_signature(&summary->dictionary, error->signature);
    summary->refusal = (struct memory_refusal){
        .signature = error->signature,
        .time_ns = error->last_ns,
        .bytes = error->bytes,
    };
    summary->state->refused_tid = trace_thread(&summary->dictionary, call->thread)->tid;
}

/* Gives the row that it went into, or NULL. */
static const struct trace_error_total *add_error(struct summary *summary,
                                                 struct trace_error_total error)
{
    struct summary_state *state = summary->state;
    error.signature = dictionary_merge_signature(&state->merge, error.signature);
    const struct trace_signature *call = trace_signature(&summary->dictionary, error.signature);
    uint64_t key = hash_mix(hash_text(0, call->call), (uint64_t)call->site << 32 | error.code);
    uint64_t number = map_get(&state->errors, key);
    if (number) {
        struct trace_error_total *total = &summary->errors.items[number - 1];
        error.count += total->count;
        error.first_ns = total->first_ns;
        *total = error;
        return total;
    }
    if (!array_append(&summary->arena, &summary->errors, error))
        return NULL;
    if (!map_put(&state->errors, key, summary->errors.count))
        summary->arena.failed = true;
    return &summary->errors.items[summary->errors.count - 1];
}

static void add_error_event(struct summary *summary, const struct trace_event *event)
{
    struct trace_error_total error = {
        .signature = event->signature,
        .code = (uint32_t)event->error.code,
        .bytes = event->error.bytes,
        .count = 1,
        .first_ns = event->time_ns,
        .last_ns = event->time_ns,
    };
    const struct trace_error_total *total = add_error(summary, error);
    if (total && total->code == ERROR_OUT_OF_MEMORY) {
        note_refusal(summary, total);
        live_memory_mark_refusal(&summary->state->memory);
    }
}

/* Other threads launch for a moment more while a program dies of the refusal. */
static void add_launch(struct summary *summary, const struct trace_signature *call,
                       const struct trace_event *event)
{
    struct memory_refusal *refusal = &summary->refusal;
    if (refusal->signature && !refusal->carried_on)
        refusal->carried_on = event->time_ns > refusal->time_ns + NS_PER_SECOND ||
                              trace_thread(summary->state->merge.source, call->thread)->tid ==
                                  summary->state->refused_tid;
}

static bool start(struct summary *summary)
{
    if (summary->state)
        return true;
    summary->state = arena_alloc(&summary->arena, 1, sizeof(*summary->state));
    if (!summary->state)
        return false;
    summary->state->merge =
        (struct dictionary_merge){.merged = &summary->dictionary, .arena = &summary->arena};
    summary->state->memory.summary = summary;
    return true;
}

/* Gives whether they hold a refusal that no event has shown. */
static bool take_errors(struct summary *summary, const struct trace_checkpoint *checkpoint)
{
    bool refused = false;
    summary->errors.count = 0;
    summary->error_details.count = 0;
    map_deinit(&summary->state->errors);
    array_for_each(error, &checkpoint->errors) {
        const struct trace_error_total *total = add_error(summary, *error);
        if (total && total->code == ERROR_OUT_OF_MEMORY &&
            total->last_ns >= summary->refusal.time_ns + NS_PER_US) {
            note_refusal(summary, total);
            refused = true;
        }
    }
    return refused;
}

void summary_start_segment(struct summary *summary, const struct trace_dictionary *dictionary,
                           const struct trace_checkpoint *checkpoint)
{
    if (!start(summary))
        return;
    struct live_memory *memory = &summary->state->memory;
    dictionary_merge_set_source(&summary->state->merge, dictionary);
    bool refused = take_errors(summary, checkpoint);
    live_memory_clear(memory);
    uint64_t latest_ns = 0;
    array_for_each(allocation, &checkpoint->allocations) {
        add_allocation(summary, *allocation);
        latest_ns = allocation->time_ns > latest_ns ? allocation->time_ns : latest_ns;
    }
    if (checkpoint->allocations.count)
        live_memory_tick(memory, latest_ns);
    if (refused)
        live_memory_mark_refusal(memory);
}

static void take_census(struct summary *summary, const struct trace_batch *batch)
{
    struct summary_state *state = summary->state;
    struct trace_census census = batch->census;
    census.totals = state->census.totals;
    census.totals.count = 0;
    array_for_each(total, &batch->census.totals) {
        struct trace_tensor_total copy = *total;
        copy.site = dictionary_merge_site(&state->merge, total->site);
        (void)array_append(&summary->arena, &census.totals, copy);
    }
    state->census = census;
    if (summary->tensor_history)
        tensor_history_add(summary->tensor_history, &summary->dictionary, &census,
                           batch->status.time_ns, &summary->arena);
}

/* The arrays are reused, since a long trace has a table in most batches. */
static void take_communicators(struct summary *summary, const trace_communicators *table)
{
    struct summary_state *state = summary->state;
    while (summary->communicators.count < table->count) {
        if (!array_push(&summary->arena, &summary->communicators))
            return;
    }
    summary->communicators.count = table->count;
    for (size_t i = 0; i < table->count; i++) {
        struct trace_communicator *copy = &summary->communicators.items[i];
        copy->membership = table->items[i].membership;
        copy->calls.count = 0;
        array_for_each(call, &table->items[i].calls) {
            struct trace_collective merged = *call;
            merged.site = dictionary_merge_site(&state->merge, call->site);
            merged.name = dictionary_merge_text(&state->merge, call->name);
            (void)array_append(&summary->arena, &copy->calls, merged);
        }
    }
}

static void add_error_detail(struct summary *summary, struct trace_error_detail detail)
{
    struct dictionary_merge *merge = &summary->state->merge;
    detail.signature = dictionary_merge_signature(merge, detail.signature);
    detail.capture = detail.capture ? dictionary_merge_signature(merge, detail.capture) : 0;
    detail.explanation = dictionary_merge_text(merge, detail.explanation);
    detail.kernel = dictionary_merge_text(merge, detail.kernel);
    detail.library = dictionary_merge_text(merge, detail.library);
    detail.architectures = dictionary_merge_text(merge, detail.architectures);
    (void)array_append(&summary->arena, &summary->error_details, detail);
}

static void take_nans(struct summary *summary, const struct trace_nans *nans)
{
    struct dictionary_merge *merge = &summary->state->merge;
    struct trace_nans *kept = &summary->nans;
    kept->was_watched = nans->was_watched;
    kept->origin = nans->origin;
    if (nans->origin.harm)
        kept->origin.signature = dictionary_merge_signature(merge, nans->origin.signature);
    kept->reads.count = 0;
    array_for_each(line, &nans->reads) {
        struct trace_nan_read merged = *line;
        merged.signature = dictionary_merge_signature(merge, line->signature);
        (void)array_append(&summary->arena, &kept->reads, merged);
    }
}

void summary_end_batch(struct summary *summary, const struct trace_batch *batch)
{
    struct summary_state *state = summary->state;
    if (!state)
        return;
    summary->has_end |= batch->status.ended;
    if (batch->census.peak_bytes)
        take_census(summary, batch);
    if (batch->communicators.count)
        take_communicators(summary, &batch->communicators);
    if (batch->nans.reads.count || batch->nans.origin.harm)
        take_nans(summary, &batch->nans);
    array_for_each(detail, &batch->error_details)
        add_error_detail(summary, *detail);
    if (state->last_call)
        summary->last_call = dictionary_merge_signature(&state->merge, state->last_call);
    state->last_call = 0;
}

void summary_add_event(struct summary *summary, const struct trace_event *event)
{
    if (!summary->state)
        return;
    const struct trace_signature *call =
        trace_signature(summary->state->merge.source, event->signature);
    if (call->site && (trace_kind(call->kind)->can_fault || trace_kind(call->kind)->synchronizes)) {
        summary->state->last_call = event->signature;
        summary->last_call_ns = event->time_ns;
    }
    if (call->kind == GTRACE_KIND_ERROR)
        add_error_event(summary, event);
    if (call->flags & GTRACE_FLAG_CAPTURED)
        return;
    if (call->kind == GTRACE_KIND_LAUNCH || call->kind == GTRACE_KIND_GRAPH_LAUNCH)
        add_launch(summary, call, event);
    else if (call->kind == GTRACE_KIND_ALLOC)
        add_allocation(summary, (struct trace_allocation){.address = event->memory.address,
                                                          .size = event->memory.bytes,
                                                          .signature = event->signature,
                                                          .time_ns = event->time_ns});
    else if (call->kind == GTRACE_KIND_FREE)
        add_free(summary, call, event);
    else
        return;
    live_memory_tick(&summary->state->memory, event->time_ns);
}

static int compare_errors(const void *left, const void *right)
{
    const struct trace_error_total *a = left, *b = right;
    if (a->first_ns != b->first_ns)
        return a->first_ns < b->first_ns ? -1 : 1;
    return (a->signature > b->signature) - (a->signature < b->signature);
}

void summary_finish(struct summary *summary)
{
    if (!summary->state)
        return;
    if (summary->tensor_history)
        tensor_history_finish(summary->tensor_history);
    live_memory_finish(&summary->state->memory);
    holders_list(&summary->state->memory, &summary->state->census);
    if (summary->errors.count)
        qsort(summary->errors.items, summary->errors.count, sizeof(*summary->errors.items),
              compare_errors);
}

const struct trace_allocation *summary_address_holder(const struct summary *summary)
{
    const struct trace_allocation *latest = NULL;
    array_for_each(held, &summary->history) {
        if (!latest || is_addressable(memory_of(summary, held->signature)))
            latest = held;
    }
    return latest;
}
