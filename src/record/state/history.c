#include "record/state/history.h"

#include "record/state/thread.h"
#include "record/state/watched.h"
#include "support/clock.h"

#include "trace/lookup.h"

enum {
    HISTORY_CALLS = 1 << 13,
    MAX_HISTORY_PAGES = 192,
    COUNTERS = sizeof(struct trace_counts) / sizeof(uint64_t),
};

typedef ARRAY(struct ring_page *) page_list;

static _Atomic uint64_t lost_counts[COUNTERS];
static _Atomic uint64_t lost_ns; /* when the latest call was lost */

static struct trace_counts drained_counts; /* the collector's own */

/* Of the pages that were freed. Under history_lock. */
static struct trace_counts freed_counts;
static uint64_t freed_ns;

/* Selections not yet exported. It rises only under history_lock, and meanwhile no page is freed. */
static atomic_uint selections;

static void count(struct trace_counts *counts, const struct signature *signature)
{
    uint8_t kind = signature->shape.kind;
    counts->events++;
    if (signature->shape.flags & (GTRACE_FLAG_CAPTURED | GTRACE_FLAG_QUERY))
        return;
    counts->launches += kind == GTRACE_KIND_LAUNCH || kind == GTRACE_KIND_GRAPH_LAUNCH;
    counts->replays += kind == GTRACE_KIND_GRAPH_LAUNCH;
    counts->collectives +=
        kind == GTRACE_KIND_LAUNCH && signature->kernel && signature->kernel->collective;
    counts->copies += kind == GTRACE_KIND_COPY;
    counts->memsets += kind == GTRACE_KIND_MEMSET;
    counts->syncs += trace_kind(kind)->synchronizes;
    counts->allocations += kind == GTRACE_KIND_ALLOC;
    counts->frees += kind == GTRACE_KIND_FREE;
    counts->errors += kind == GTRACE_KIND_ERROR;
}

union counters {
    struct trace_counts counts;
    uint64_t each[COUNTERS];
};

static void add_counts(struct trace_counts *counts, const struct trace_counts *more)
{
    union counters sum = {*counts}, added = {*more};
    for (size_t i = 0; i < COUNTERS; i++)
        sum.each[i] += added.each[i];
    *counts = sum.counts;
}

static void add_lost(struct trace_counts counts)
{
    union counters added = {counts};
    for (size_t i = 0; i < COUNTERS; i++)
        lost_counts[i] += added.each[i];
}

static struct trace_counts with_lost(struct trace_counts counts)
{
    union counters sum = {counts};
    for (size_t i = 0; i < COUNTERS; i++)
        sum.each[i] += lost_counts[i];
    return sum.counts;
}

void history_lose_call(const struct signature *signature)
{
    struct trace_counts counts = {.lost = 1};
    count(&counts, signature);
    add_lost(counts);
    lost_ns = clock_now();
}

void history_count_lost(uint64_t events)
{
    add_lost((struct trace_counts){.lost = events});
}

void history_append(struct ring *ring, const struct operation *operation)
{
    if (!ring_append(ring, operation))
        history_lose_call(operation->signature);
}

/* Within a ring, calls can return at one tick of a coarse clock. The sort must keep their order. */
static int compare_returns(const void *left, const void *right)
{
    const struct returned_call *a = left, *b = right;
    uint64_t a_ns = a->operation->returned_ns, b_ns = b->operation->returned_ns;
    return a_ns != b_ns ? (a_ns > b_ns) - (a_ns < b_ns)
                        : (a->order > b->order) - (a->order < b->order);
}

static void sort_calls(call_list *calls)
{
    sort_unless_sorted(calls->items, calls->count, sizeof(*calls->items), compare_returns);
}

static bool add_call(call_list *calls, const struct operation *operation, struct arena *arena)
{
    return array_append(arena, calls, (struct returned_call){operation, calls->count});
}

/* Stops at a call in flight, or one that returned after the time. */
static void drain_ring(struct ring *ring, uint64_t until_ns, call_list *calls, struct arena *arena)
{
    const uint8_t *end = ring_end(ring);
    struct ring_cursor *cursor = &ring->drained;
    for (const struct operation *record; (record = ring_record_at(ring, cursor, end));
         ring_skip(cursor)) {
        enum operation_state state = operation_state(record);
        if (state == OPERATION_IN_FLIGHT)
            return;
        if (state == OPERATION_RETURNED) {
            if (record->returned_ns > until_ns || !add_call(calls, record, arena))
                return;
            struct ring_page *page = cursor->page;
            count(&page->counts, record->signature);
            count(&drained_counts, record->signature);
            if (page->counts.events == 1)
                page->first_ns = record->returned_ns;
            page->last_ns = record->returned_ns;
            ring->drained_call_ns = record->entered_ns;
        }
        if (!record->holds_signature)
            signature_retain(record->signature);
    }
}

/* A page is history until enough calls have come wholly after it. */
static void keep_history(const page_list *pages)
{
    array_for_each(page, pages) {
        size_t later_calls = 0, later_pages = 0;
        array_for_each(other, pages) {
            later_calls += (*other)->first_ns > (*page)->last_ns ? (*other)->counts.events : 0;
            later_pages += (*other)->last_ns > (*page)->last_ns;
        }
        (*page)->is_kept = (*page)->counts.events && later_calls < HISTORY_CALLS &&
                           later_pages < MAX_HISTORY_PAGES;
    }
}

/* A call joins its queue before it returns, so a drained one that is in none has finished. */
static void keep_unfinished(void)
{
    for (const struct stream *stream = watched_streams(); stream; stream = stream->next_watched) {
        const struct queue *queue = &stream->queue;
        for (uint64_t position = queue->first, end = queue_end(queue); position < end; position++)
            ring_page_of(queue_at(queue, position)->operation)->is_kept = true;
    }
    for (const struct thread *thread = thread_list(); thread; thread = thread->next) {
        const struct operation *latest = thread->latest;
        if (latest)
            ring_page_of(latest)->is_kept = true;
    }
}

#define page_for_each(record, page)                                                                \
    for (const struct operation *record = (const struct operation *)(page)->records;               \
         (const uint8_t *)record < (page)->end;                                                    \
         record =                                                                                  \
             (const void *)((const uint8_t *)record + ring_record_size(record->argument_bytes)))

static void unlink_unkept_pages(struct ring *ring)
{
    if (!ring->drained.page)
        return;
    for (struct ring_page **link = &ring->oldest, *page; (page = *link) != ring->drained.page;) {
        if (page->is_kept) {
            link = &page->next;
            continue;
        }
        *link = page->next;
        freed_ns = page->last_ns > freed_ns ? page->last_ns : freed_ns;
        add_counts(&freed_counts, &page->counts);
    }
}

static bool unlink_old_pages(struct thread *threads)
{
    HOLD(&history_lock);
    if (selections)
        return false;
    keep_unfinished();
    for (struct thread *thread = threads; thread; thread = thread->next)
        unlink_unkept_pages(&thread->ring);
    return true;
}

static void free_old_pages(struct arena *arena)
{
    page_list pages = {0};
    struct thread *threads = thread_list();
    for (struct thread *thread = threads; thread; thread = thread->next) {
        const struct ring *ring = &thread->ring;
        for (struct ring_page *page = ring->drained.page ? ring->oldest : NULL;
             page != ring->drained.page; page = page->next)
            array_append(arena, &pages, page);
    }
    if (arena->failed)
        return;
    keep_history(&pages);
    if (!unlink_old_pages(threads))
        return;
    array_for_each(page, &pages) {
        if ((*page)->is_kept)
            continue;
        page_for_each(record, *page)
            signature_release(record->signature);
        ring_give_back(*page);
    }
}

struct trace_counts history_drain(void (*visit)(const struct operation *operation))
{
    CLEANUP(arena_deinit) struct arena arena = {0};
    call_list calls = {0};
    /* Read first: a call that led to one of these was published before this time. */
    uint64_t until_ns = clock_now();
    for (struct thread *thread = thread_list(); thread; thread = thread->next)
        drain_ring(&thread->ring, until_ns, &calls, &arena);
    sort_calls(&calls);
    array_for_each(call, &calls)
        visit(call->operation);
    free_old_pages(&arena);
    return with_lost(drained_counts);
}

void history_select(struct history_selection *selection)
{
    selections++;
    struct trace_counts counts = freed_counts;
    uint64_t until_ns = clock_now(), after_ns = lost_ns > freed_ns ? lost_ns : freed_ns;
    for (const struct thread *thread = thread_list(); thread; thread = thread->next) {
        const uint8_t *end = ring_end(&thread->ring);
        struct ring_cursor cursor = {0};
        for (const struct operation *record; (record = ring_record_at(&thread->ring, &cursor, end));
             ring_skip(&cursor)) {
            if (operation_state(record) != OPERATION_RETURNED || record->returned_ns > until_ns)
                continue;
            count(&counts, record->signature);
            if (record->returned_ns > after_ns)
                add_call(&selection->calls, record, &selection->arena);
        }
    }
    selection->counts = with_lost(counts);
}

void history_export(struct history_selection *selection, struct exporter *exporter,
                    struct trace_incident *incident)
{
    call_list calls = selection->calls;
    incident->counts = selection->counts;
    sort_calls(&calls);
    /* A list with gaps would mislead, so if memory ran out the incident has no list. */
    size_t first = selection->arena.failed       ? calls.count
                   : calls.count > HISTORY_CALLS ? calls.count - HISTORY_CALLS
                                                 : 0;
    for (size_t i = first; i < calls.count; i++) {
        const struct operation *record = calls.items[i].operation;
        struct trace_operation exported = export_operation(exporter, record);
        exported.arguments = export_arguments(exporter, record);
        array_append(&exporter->arena, &incident->recent, exported);
        export_upload(exporter, record, incident);
    }
    arena_deinit(&selection->arena);
    selections--;
}
