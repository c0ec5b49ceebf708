#include "record/writer/collector.h"

#include "record/cuda/devices.h"
#include "record/cuda/nvml/tenants.h"
#include "record/host/adapter.h"
#include "record/host/notice.h"
#include "record/host/own_thread.h"
#include "record/state/allocations.h"
#include "record/state/communicators.h"
#include "record/state/error_details.h"
#include "record/state/forks.h"
#include "record/state/history.h"
#include "record/state/nans.h"
#include "record/state/profile_window.h"
#include "record/state/tensors.h"
#include "record/state/watched.h"
#include "record/writer/output.h"
#include "record/writer/totals.h"
#include "support/clock.h"
#include "trace/lookup.h"

#include "record/host/locks.h"

#include <string.h>
#include <sys/param.h>

#define BATCH_EVERY_NS (700 * NS_PER_MS)
/* An idle trace still shows how long the process lived, ever more roughly. */
#define HEARTBEAT_NS (30 * NS_PER_SECOND)
#define CENSUS_EVERY_NS (10 * NS_PER_SECOND)

enum {
    /* A row of a census, or a communicator's call, takes about 10 bytes. */
    LAUNCHES_A_ROW = 32,
    HEARTBEAT_BACK_OFF = 8,
    MAX_BATCH_EVENTS = 1 << 17,
    /* `gtrace show` reads the last one or two whole. */
    MAX_SEGMENT_EVENTS = 1 << 20,
    MAX_DICTIONARY_GROWTH = 8 << 20,
};

static struct mutex lock = MUTEX_INIT(RANK_COLLECTOR);
static struct exporter exporter;
static struct totals totals;
static struct collector_sources sources;
static struct trace_batch batch;
static struct arena batch_arena;
static struct trace_counts call_counts;
static uint64_t measurements;
static uint64_t childrens_errors;
static uint64_t events_seen;

static struct {
    uint64_t events;
    size_t checkpoint_bytes;
    size_t notes;
    size_t error_details;
    uint64_t nans_revision;
    uint64_t devices_revision;
} segment;

/* When the next census is due, at the latest. */
static struct {
    uint64_t time_ns;
    uint64_t launches;
} next_census;

static struct {
    uint64_t written_revision;
    uint64_t seen_revision;
    uint64_t due_launches;
} communicators;

static atomic_uint_fast64_t flushes_asked, flushes_done;
static atomic_bool must_show_life;
static atomic_uint exit_status; /* plus one, once the process is exiting */

static bool census_is_due(bool urgent)
{
    enum tensor_news news = tensors_news();
    return news == TENSORS_REFUSED ||
           (news == TENSORS_CHANGED && (urgent || call_counts.launches >= next_census.launches ||
                                        clock_now() >= next_census.time_ns));
}

static void take_census(void)
{
    tensors_take_census(&exporter, &batch.census, &batch_arena);
    next_census.time_ns = clock_now() + CENSUS_EVERY_NS;
    next_census.launches = call_counts.launches + LAUNCHES_A_ROW * batch.census.totals.count;
}

/* They matter most once they stand still. */
static bool communicators_are_due(bool urgent)
{
    uint64_t revision = communicators_revision();
    bool stand_still = revision == communicators.seen_revision;
    communicators.seen_revision = revision;
    return revision != communicators.written_revision &&
           (urgent || stand_still || call_counts.launches >= communicators.due_launches);
}

static void take_communicators(void)
{
    communicators.written_revision = communicators_revision();
    size_t calls = communicators_export_latest(&exporter, &batch.communicators, &batch_arena);
    communicators.due_launches = call_counts.launches + LAUNCHES_A_ROW * calls;
}

static void begin_segment(void)
{
    exporter_deinit(&exporter);
    memset(&segment, 0, sizeof(segment));
    batch.segment++;
    batch.starts_segment = true;
    batch.defined_before = (struct trace_table_sizes){0};
    batch.checkpoint.events_before = events_seen;
    allocations_export_live(&exporter, &batch.checkpoint, &batch_arena);
    totals_export(&totals, &exporter, &batch.checkpoint, &batch_arena);
    take_census();
    take_communicators();
    segment.checkpoint_bytes = exporter.arena.size;
}

/* Points the batch at the entries that are new, and notes what the next batch starts from. */
static struct trace_table_sizes take_definitions(void)
{
    struct trace_table_sizes sizes;
#define TAKE(table)                                                                                \
    sizes.table = (uint32_t)exporter.dictionary.table.count;                                       \
    batch.definitions.table.count = sizes.table - batch.defined_before.table;                      \
    batch.definitions.table.items =                                                                \
        batch.definitions.table.count                                                              \
            ? exporter.dictionary.table.items + batch.defined_before.table                         \
            : NULL
    TAKE(modules);
    TAKE(frames);
    TAKE(sites);
    TAKE(kernels);
    TAKE(threads);
    TAKE(streams);
    TAKE(signatures);
#undef TAKE
    return sizes;
}

static void gather_status(bool ended)
{
    batch.status = (struct trace_status){
        .time_ns = clock_now(),
        .counts = call_counts,
        .tier = profile_tier,
        .ended = ended,
        .exit_status = ended ? exit_status : 0,
        .world = communicators_world(),
        .unfinished = ended ? watched_never_finished() : 0,
        .nan_ns = nans_first_ns(),
    };
    batch.status.counts.events += measurements;
    batch.status.counts.errors += childrens_errors;
    batch.status.counts.lost += output_lost_events();
    allocations_export_peak(&batch.status);
}

static bool dictionary_is_full(void)
{
    return exporter.arena.failed ||
           exporter.arena.size > segment.checkpoint_bytes + MAX_DICTIONARY_GROWTH;
}

static void write_batch(bool ended)
{
    segment.error_details =
        error_details_export(&exporter, &batch, &batch_arena, segment.error_details);
    segment.nans_revision = nans_export(&exporter, &batch, &batch_arena, segment.nans_revision);
    struct trace_table_sizes defined = take_definitions();
    ADAPTERS_CALL(frames_seen, &batch.definitions);
    segment.notes = notice_export(&batch, &batch_arena, segment.notes);
    struct trace_device devices[MAX_DEVICES];
    uint64_t revision = devices_revision();
    if (revision != segment.devices_revision) {
        segment.devices_revision = revision;
        batch.devices.items = devices;
        batch.devices.count = devices_copy(devices);
    }
    gather_status(ended);
    bool queued = output_add_batch(&batch);

    trace_columns_clear(&batch.events);
    arena_deinit(&batch_arena);
    batch = (struct trace_batch){
        .segment = batch.segment,
        .defined_before = defined,
        .status = batch.status,
        .events = batch.events,
    };
    if (!queued || segment.events >= MAX_SEGMENT_EVENTS || dictionary_is_full() ||
        output_wants_segment())
        begin_segment();
}

/* A batch must be a small part of a small trace, or trimming could not keep to the limit. */
static uint64_t max_batch_events(void)
{
    uint64_t share = 1024 + output_size_limit() / 64;
    return share < MAX_BATCH_EVENTS ? share : MAX_BATCH_EVENTS;
}

static void add_event(const struct operation *operation, const char *label)
{
    struct trace_event event = {
        .time_ns = operation->entered_ns,
        .signature = export_signature(&exporter, operation->signature, label),
    };
    memcpy(event.values, operation->values, sizeof(event.values));
    if (event.signature)
        trace_columns_add(&batch.events, trace_signature(&exporter.dictionary, event.signature),
                          &event);
    else
        history_count_lost(1);
    totals_add(&totals, operation);
    events_seen++;
    segment.events++;
    if (batch.events.count >= max_batch_events() || dictionary_is_full())
        write_batch(false);
}

static void add_sample(const struct operation *sample)
{
    measurements++;
    add_event(sample, NULL);
}

/* A synchronisation has its own length, and a launch is slow only behind a busy GPU. */
static bool has_blocked(const struct operation *call)
{
    uint8_t kind = call->signature->shape.kind;
    return call->returned_ns >= call->entered_ns + TRACE_BLOCKED_NS &&
           (kind == GTRACE_KIND_COPY || kind == GTRACE_KIND_ALLOC || kind == GTRACE_KIND_FREE ||
            kind == GTRACE_KIND_GRAPH_LAUNCH);
}

static void add_call(const struct operation *call)
{
    add_event(call, NULL);
    if (!has_blocked(call))
        return;
    struct signature signature = {.site = call->signature->site, .shape = call->signature->shape};
    signature.shape.subject = signature.shape.kind;
    signature.shape.kind = GTRACE_KIND_BLOCKED;
    add_sample(
        &(struct operation){.signature = &signature,
                            .entered_ns = call->entered_ns,
                            .blocked_us = (call->returned_ns - call->entered_ns) / NS_PER_US});
}

static void add_childs_error(const struct operation *error)
{
    childrens_errors++;
    add_sample(error);
}

static void drain_calls(void)
{
    call_counts = history_drain(add_call);
}

bool collector_add_call(const struct ring *ring, uint64_t entered_ns)
{
    HOLD(&lock);
    if (ring->drained_call_ns < entered_ns)
        drain_calls();
    return ring->drained_call_ns >= entered_ns;
}

void collector_add(const struct operation *measurement, const char *label)
{
    HOLD(&lock);
    measurements++;
    add_event(measurement, label);
}

static bool has_news(void)
{
    static uint64_t news_ns;
    segment.notes = notice_export(&batch, &batch_arena, segment.notes);
    uint64_t now_ns = clock_now();
    if (batch.events.count || batch.starts_segment || batch.notes.count ||
        batch.census.peak_bytes || batch.communicators.count ||
        nans_first_ns() != batch.status.nan_ns || devices_revision() != segment.devices_revision)
        news_ns = now_ns;
    return atomic_exchange(&must_show_life, false) || news_ns == now_ns ||
           now_ns - batch.status.time_ns >=
               MAX(HEARTBEAT_NS, (now_ns - news_ns) / HEARTBEAT_BACK_OFF);
}

static void add_shared_time(void)
{
    static struct signature signature = {.shape.kind = GTRACE_KIND_SHARED};
    uint64_t shared_us = tenants_take_shared_time(call_counts.launches) / NS_PER_US;
    if (shared_us)
        add_sample(&(struct operation){
            .signature = &signature, .entered_ns = clock_now(), .shared_us = shared_us});
}

static void add_look(const struct operation *look)
{
    HOLD(&lock);
    drain_calls();
    add_sample(look);
}

static void collect_once(bool due, bool flushes, bool ended)
{
    HOLD(&lock);
    sources.samples(drain_calls, add_sample);
    add_shared_time();
    forks_drain(add_childs_error);
    if ((due || ended) && census_is_due(flushes || ended))
        take_census();
    if ((due || ended) && communicators_are_due(flushes || ended))
        take_communicators();
    if (ended || (due && has_news()))
        write_batch(ended);
}

static void collect(void)
{
    uint64_t due_ns = clock_now() + BATCH_EVERY_NS;
    for (bool ended = false; !ended;) {
        uint64_t look_ns = sources.looks(add_look);
        if (!ring_wait(MIN(look_ns, due_ns)) && clock_now() < due_ns)
            continue;
        uint64_t asked = flushes_asked;
        ended = exit_status;
        bool due = asked != flushes_done || clock_now() >= due_ns;
        if (due)
            due_ns = clock_now() + BATCH_EVERY_NS;
        collect_once(due, asked != flushes_done, ended);
        flushes_done = ended ? UINT64_MAX : asked;
    }
}

bool collector_start(struct collector_sources given)
{
    sources = given;
    ring_start();
    begin_segment();
    pthread_t thread;
    return own_thread_start(&thread, "gtrace-collect", collect) && pthread_detach(thread) == 0;
}

static bool flushes_are_done(void)
{
    return flushes_done >= flushes_asked;
}

void collector_flush(uint64_t deadline_ns)
{
    flushes_asked++;
    ring_wake();
    clock_wait_for(flushes_are_done, deadline_ns);
}

void collector_show_life(void)
{
    must_show_life = true;
}

void collector_stop(int status, uint64_t deadline_ns)
{
    exit_status = (uint8_t)status + 1U;
    collector_flush(deadline_ns);
}
