#include "analyze/blame/doubts.h"

#include "analyze/common/names.h"
#include "analyze/common/operators.h"
#include "analyze/incident/uses.h"
#include "support/map.h"
#include "trace/errors.h"
#include "trace/lookup.h"

#include <string.h>

struct doubting {
    struct incident_index *index;
    doubt_list *found;
    struct arena *arena;
};

/* Only the operator that the user called counts: many are built on another's out= form. */
static bool was_given_output(const struct trace_dictionary *dictionary, uint32_t site)
{
    bool is_out_form = false;
    array_for_each(id, &trace_site(dictionary, site)->native) {
        struct name name = name_qualified(trace_frame(dictionary, *id)->function);
        if (name_starts_with(name.text, "_PyEval_"))
            break;
        if (name_starts_with(name.text, "at::_ops::"))
            is_out_form = strstr(name.text, "_out");
    }
    return is_out_form;
}

/* The operators behind most asserts. They are given the weights, and write only a new tensor. */
static bool only_reads_inputs(const struct doubting *doubts, uint32_t site)
{
    static const char *const readers[] = {"embedding", "index_select", "gather",
                                          "index",     "nll_loss",     "cross_entropy_loss"};
    const char *name = site_operator_name(doubts->index->dictionary, site, doubts->arena);
    for (size_t i = 0; name && i < COUNT_OF(readers); i++) {
        if (strcmp(name, readers[i]) == 0)
            return !was_given_output(doubts->index->dictionary, site);
    }
    return false;
}

static void note(const struct doubting *doubts, enum doubt_kind kind, uint64_t address,
                 const struct work *work)
{
    struct doubt doubt = {kind, address, work ? *work : (struct work){0}};
    (void)array_append(doubts->arena, doubts->found, doubt);
}

static void doubt_stopped_work(const struct doubting *doubts, const struct work *work)
{
    if (site_is_optimizers(doubts->index->dictionary, work->signature->site))
        note(doubts, DOUBT_OPTIMIZER, 0, NULL);
    if (only_reads_inputs(doubts, work->signature->site))
        return;
    for (struct argument argument = {0}; work_next_argument(work, &argument);) {
        if (argument.value && !argument.only_read)
            note(doubts, DOUBT_WRITTEN, argument.value, work);
    }
}

/* A block of a framework's allocator, or of a stream-ordered pool. All zeros for other memory. */
static struct trace_tensor block_at(const struct work *work, const struct argument *argument)
{
    const struct trace_tensor *tensor = work_tensor(work, argument->value);
    if (tensor)
        return *tensor;
    const struct trace_allocation *made = work_address(work, argument).allocation;
    if (!made ||
        trace_signature(work->index->dictionary, made->signature)->memory != GTRACE_MEMORY_POOL)
        return (struct trace_tensor){0};
    return (struct trace_tensor){.address = made->address,
                                 .size = made->size,
                                 .time_ns = made->time_ns,
                                 .freed_ns = made->freed_ns};
}

/* A block that finished work was given has its value. Other memory may be divided in any way. */
static bool may_lack_value(const struct work *work, const struct argument *argument,
                           const struct trace_tensor *block)
{
    if (!block->size)
        return work_address(work, argument).class == ADDRESS_LIVE;
    const struct trace_operation *first =
        block->in_capture ? NULL : tensor_first_user(work->index, block);
    return first && index_is_pending(work->index, first);
}

static void doubt_queued_work(const struct doubting *doubts, const struct work *work,
                              struct map *noted)
{
    for (struct argument argument = {0}; work_next_argument(work, &argument);) {
        if (!argument.value || argument.only_read || map_get(noted, argument.value))
            continue;
        index_start_check(doubts->index);
        struct trace_tensor block = block_at(work, &argument);
        /* The block may have a later tenant, which is then the one that is being rescued. */
        if (block.freed_ns)
            continue;
        map_put(noted, argument.value, 1);
        if (may_lack_value(work, &argument, &block))
            note(doubts, DOUBT_UNFINISHED, argument.value, work);
    }
}

static bool has_suspect(const struct blame *blame, const struct trace_progress *stream)
{
    array_for_each(suspect, &blame->suspects) {
        if (suspect->stream == stream)
            return true;
    }
    return false;
}

/* The error stopped the host between two launches of a step, of which the first had finished. */
static bool step_was_cut_short(const struct incident_index *index)
{
    const struct trace_incident *incident = index->incident;
    const struct trace_signature *reporter =
        trace_signature(index->dictionary, incident->reported_by.signature);
    if (!site_is_optimizers(index->dictionary, reporter->site))
        return false;
    for (size_t i = incident->recent.count; i-- > 0;) {
        const struct trace_operation *operation = &incident->recent.items[i];
        const struct trace_signature *call =
            trace_signature(index->dictionary, operation->signature);
        if (call->thread != reporter->thread || !trace_kind(call->kind)->can_fault)
            continue;
        if (!site_is_optimizers(index->dictionary, call->site))
            return false;
        if (!index_is_pending(index, operation))
            return true;
    }
    return false;
}

static void doubt_all_work(const struct doubting *doubts, const struct blame *blame)
{
    CLEANUP(map_deinit) struct map noted = {0};
    array_for_each(suspect, &blame->suspects) {
        if (suspect->work.index)
            doubt_stopped_work(doubts, &suspect->work);
    }
    array_for_each(stream, &doubts->index->incident->streams) {
        /* What ran beside the culprit may be innocent, but it was stopped halfway too. */
        size_t running = has_suspect(blame, stream) ? 0 : stream->frontier + 1;
        for (size_t i = 0; i < stream->pending.count; i++) {
            struct work work = work_of(doubts->index, &stream->pending.items[i], NULL);
            if (i < running && trace_kind(work.signature->kind)->can_fault)
                doubt_stopped_work(doubts, &work);
            doubt_queued_work(doubts, &work, &noted);
        }
    }
}

bool doubts_find(doubt_list *found, const struct blame *blame, struct arena *arena)
{
    if (!blame->index)
        return false;
    const struct trace_incident *incident = blame->index->incident;
    const struct doubting doubts = {blame->index, found, arena};
    doubt_all_work(&doubts, blame);
    if (step_was_cut_short(blame->index))
        note(&doubts, DOUBT_OPTIMIZER, 0, NULL);
    if (incident->fault.access == GTRACE_ACCESS_WRITE ||
        incident->fault.access == GTRACE_ACCESS_ATOMIC)
        note(&doubts, DOUBT_STRAY, 0, NULL);
    if (error_info(incident->error)->hardware)
        note(&doubts, DOUBT_HARDWARE, 0, NULL);
    return blame->blind_spot != REASON_UNRECOGNISED_CALL &&
           blame->blind_spot != REASON_WORK_DROPPED;
}
