/*
 * What the trace says of a process that stands still. Most such are killed, with no chance to
 * write, so each state goes on record while it lasts and is withdrawn when it ends. Only the last
 * incident counts, so the gravest state is the one recorded: a cancelled collective, a hang, an
 * uncaught exception, a stalled stream, and then a quiet host.
 */
#include "record/incident/hang.h"

#include "analyze/incident/collectives.h"
#include "record/host/mode.h"
#include "record/host/own_thread.h"
#include "record/host/settings.h"
#include "record/host/stops.h"
#include "record/incident/host.h"
#include "record/incident/publish.h"
#include "record/progress/frontier.h"
#include "record/progress/quiet.h"
#include "record/progress/watcher.h"
#include "record/state/communicators.h"
#include "record/state/thread.h"
#include "record/state/watched.h"
#include "record/writer/collector.h"
#include "support/clock.h"
#include "trace/lookup.h"

#include <sys/param.h>

/* A stall is recorded this early, in case the job is killed. A job that has many waits longer. */
#define SHORTEST_STALL_NS (500 * NS_PER_MS)
#define LONGEST_STALL_NS (4 * NS_PER_SECOND)
#define SHORTEST_QUIET_NS NS_PER_SECOND
/* A communicator that is aborted after so long a wait was not merely being closed. */
#define CANCELLED_AFTER_NS NS_PER_SECOND
/* A program that still launches so long afterwards has got over it. */
#define RECOVERY_NS (10 * NS_PER_SECOND)
#define CALM_AFTER_NS (60 * NS_PER_SECOND)

enum {
    STOPS_KEPT = 64,
    BACK_OFF = 8, /* news of a state may wait for this part of the time that it has lasted */
};

/* What has stood still for some time. */
struct stall_search {
    uint64_t threshold_ns;
    uint64_t now_ns;
    uint64_t sum;          /* changes when a stall begins or ends; 0 for none */
    uint64_t unwatched_ns; /* the longest that any of it has gone without a look */
    uint64_t detail;       /* changes when the same state is worth recording again */
};

static struct {
    enum gtrace_incident_kind kind;
    uint64_t sum;
    uint64_t detail;
    uint64_t began_ns;
    uint64_t time_ns;
    uint64_t shown_alive_ns;
} recorded;
static uint64_t stall_threshold_ns = SHORTEST_STALL_NS, quiet_threshold_ns = SHORTEST_QUIET_NS;
static bool announced;
static struct snapshot cancelled;

/* The process was stopped somewhere between each of these pairs of reviews. */
static struct {
    uint64_t from_ns;
    uint64_t until_ns;
} stops[STOPS_KEPT];

/* One stop can show at two reviews: as it begins, and as it ends. */
static void look_for_stop(uint64_t now_ns)
{
    static uint64_t reviewed_ns, reviewed_stamp, count;
    uint64_t stamp = stops_stamp();
    if (stamp != reviewed_stamp) {
        stops[count % STOPS_KEPT].from_ns = reviewed_ns;
        stops[count++ % STOPS_KEPT].until_ns = now_ns;
    }
    reviewed_stamp = stamp;
    reviewed_ns = now_ns;
}

/* Time in a stop does not count, since the work may be waiting for this very process. */
static uint64_t running_time(const struct stall_search *search, uint64_t from_ns, uint64_t until_ns)
{
    until_ns = until_ns < search->now_ns ? until_ns : search->now_ns;
    uint64_t running_ns = until_ns > from_ns ? until_ns - from_ns : 0;
    for (size_t i = 0; i < STOPS_KEPT; i++) {
        uint64_t stop_from_ns = from_ns > stops[i].from_ns ? from_ns : stops[i].from_ns;
        uint64_t stop_until_ns = until_ns < stops[i].until_ns ? until_ns : stops[i].until_ns;
        running_ns -= stop_until_ns > stop_from_ns ? stop_until_ns - stop_from_ns : 0;
    }
    return running_ns;
}

/* A launch that blocks has no mark yet. With work ahead of it, that work is what to watch. */
static void add_blocked_call(struct stall_search *search, const struct operation *call,
                             const struct stream *all)
{
    if (!call || operation_state(call) != OPERATION_IN_FLIGHT)
        return;
    const struct operation_shape *shape = &call->signature->shape;
    if (!shape->stream || !trace_kind(shape->kind)->can_fault ||
        running_time(search, call->entered_ns, search->now_ns) < search->threshold_ns)
        return;
    for (const struct stream *stream = all; stream; stream = stream->next_watched) {
        if (stream->number == shape->stream && queue_length(&stream->queue))
            return;
    }
    search->sum += hash_mix(0, call->entered_ns);
}

/* The watcher is kept away while a context is destroyed, and while the driver holds its query. */
static uint64_t unwatched_time(const struct stall_search *search, const struct stall *stall)
{
    uint64_t looked_ns = watcher_last_look();
    if (!stall->entered_ns || !mode_marks_streams())
        return 0;
    uint64_t seen_ns = stall->since_ns + stall->length_ns;
    return running_time(search, looked_ns > seen_ns ? looked_ns : seen_ns, search->now_ns);
}

static bool is_stalled(const struct stall_search *search, const struct stall *stall)
{
    uint64_t watched_ns = running_time(search, stall->since_ns, stall->since_ns + stall->length_ns);
    return watched_ns + unwatched_time(search, stall) >= search->threshold_ns;
}

static bool may_wait_for(const struct stream *stream, const struct stall *stall,
                         const struct stream *other)
{
    unsigned both = stream->flags | other->flags;
    return stall->signature->shape.kind == GTRACE_KIND_WAIT_EVENT ||
           (stream->context == other->context && both & GTRACE_STREAM_LEGACY &&
            both & GTRACE_STREAM_BLOCKING);
}

/* A stream that waits for older work is not hung while that work moves. */
static bool waits_for_moving_work(const struct stall_search *search, const struct stream *stream,
                                  const struct stall *stall, const struct stream *all)
{
    for (const struct stream *other = all; other; other = other->next_watched) {
        struct stall its = frontier_stall(other);
        if (its.entered_ns && its.entered_ns < stall->entered_ns && !is_stalled(search, &its) &&
            may_wait_for(stream, stall, other))
            return true;
    }
    return false;
}

static struct stall_search find_stalls(uint64_t threshold_ns)
{
    struct stall_search search = {.threshold_ns = threshold_ns, .now_ns = clock_now()};
    look_for_stop(search.now_ns);
    if (!threshold_ns || !tracing_is_active)
        return search;
    HOLD(&history_lock);
    const struct stream *all = watched_streams();
    for (const struct stream *stream = all; stream; stream = stream->next_watched) {
        struct stall stall = frontier_stall(stream);
        if (!is_stalled(&search, &stall) || waits_for_moving_work(&search, stream, &stall, all))
            continue;
        search.sum += hash_mix(stream->number, stall.since_ns);
        uint64_t unwatched_ns = unwatched_time(&search, &stall);
        if (unwatched_ns > search.unwatched_ns)
            search.unwatched_ns = unwatched_ns;
    }
    for (const struct thread *thread = thread_list(); thread; thread = thread->next)
        add_blocked_call(&search, thread->latest, all);
    return search;
}

static struct stall_search find_quiet(void)
{
    struct quiet quiet = quiet_find();
    struct stall_search search = {.threshold_ns = quiet_threshold_ns, .now_ns = clock_now()};
    if (tracing_is_active && quiet.place &&
        running_time(&search, quiet.since_ns, search.now_ns) >= search.threshold_ns) {
        search.sum = quiet.since_ns;
        search.detail = hash_mix(quiet.place, communicators_revision());
    }
    return search;
}

static enum gtrace_incident_kind find_state(struct stall_search *search)
{
    *search = find_stalls(settings.hang_ns);
    search->detail = host_has_exception();
    if (search->sum)
        return GTRACE_INCIDENT_HANG;
    if (host_has_exception()) {
        search->sum = 1;
        return GTRACE_INCIDENT_EXCEPTION;
    }
    *search = find_stalls(stall_threshold_ns);
    if (search->sum)
        return GTRACE_INCIDENT_STALL;
    *search = find_quiet();
    return GTRACE_INCIDENT_QUIET;
}

/* A healthy run may record many stalls and quiet times, so they hold little. */
static void take(struct snapshot *snapshot, enum gtrace_incident_kind kind,
                 const struct stall_search *search)
{
    static const enum snapshot_part parts[] = {
        [GTRACE_INCIDENT_HANG] = SNAPSHOT_COMMUNICATORS | SNAPSHOT_DETAILS,
        [GTRACE_INCIDENT_STALL] = SNAPSHOT_COMMUNICATORS,
        [GTRACE_INCIDENT_QUIET] = SNAPSHOT_LATEST_COLLECTIVES,
        [GTRACE_INCIDENT_EXCEPTION] = SNAPSHOT_COMMUNICATORS,
    };
    snapshot->incident = (struct trace_incident){.kind = kind,
                                                 .time_ns = clock_now(),
                                                 .hang_threshold_ns = search->threshold_ns,
                                                 .unwatched_ns = search->unwatched_ns};
    snapshot_take(snapshot, parts[kind] | SNAPSHOT_STACKS);
}

static void record(enum gtrace_incident_kind kind, const struct stall_search *search)
{
    struct snapshot snapshot CLEANUP(snapshot_deinit) = {0};
    take(&snapshot, kind, search);
    recorded.time_ns = recorded.shown_alive_ns = snapshot.incident.time_ns;
    recorded.detail = search->detail;
    if (kind == GTRACE_INCIDENT_STALL || kind == GTRACE_INCIDENT_QUIET) {
        publish_in_case(&snapshot);
        collector_show_life();
        return;
    }
    /* Once only: a healthy program may have many long kernels. */
    bool announces = kind == GTRACE_INCIDENT_HANG && !announced;
    publish_first(&snapshot, announces);
    announced |= announces;
    publish_final(&snapshot);
}

/* The reader takes a state's length from the last batch. */
static void prolong(const struct stall_search *search)
{
    uint64_t now_ns = search->now_ns;
    uint64_t every_ns = MAX(SHORTEST_STALL_NS, (now_ns - recorded.began_ns) / BACK_OFF);
    bool is_urgent = recorded.kind == GTRACE_INCIDENT_HANG;
    if (search->detail != recorded.detail &&
        (is_urgent || now_ns - recorded.time_ns >= 2 * every_ns))
        record(recorded.kind, search);
    if (now_ns >= recorded.shown_alive_ns + every_ns) {
        recorded.shown_alive_ns = now_ns;
        collector_show_life();
    }
}

static void review_cancelled(void)
{
    struct trace_incident *incident = &cancelled.incident;
    if (host_has_exception() && !incident->exception.type) {
        host_export_exception(&cancelled.exporter, incident);
        publish_annotate(&cancelled, incident->exception.site);
        publish_final(&cancelled);
    } else if (!host_has_exception() &&
               quiet_find().since_ns > incident->cancelled_ns + RECOVERY_NS) {
        publish_withdrawal(GTRACE_INCIDENT_HANG, incident->time_ns);
        snapshot_deinit(&cancelled);
    }
}

void hang_review(void)
{
    if (hang_cancelled()) {
        review_cancelled();
        return;
    }
    struct stall_search search;
    enum gtrace_incident_kind kind = find_state(&search);
    if (!recorded.sum && search.now_ns - recorded.time_ns > CALM_AFTER_NS) {
        stall_threshold_ns = SHORTEST_STALL_NS;
        quiet_threshold_ns = SHORTEST_QUIET_NS;
    }
    if (search.sum == recorded.sum && (kind == recorded.kind || !search.sum)) {
        if (search.sum)
            prolong(&search);
        return;
    }
    if (search.sum)
        record(kind, &search);
    else
        publish_withdrawal(recorded.kind, recorded.time_ns);
    uint64_t *threshold_ns =
        recorded.kind == GTRACE_INCIDENT_QUIET ? &quiet_threshold_ns : &stall_threshold_ns;
    if (recorded.sum && search.sum != recorded.sum && *threshold_ns < LONGEST_STALL_NS)
        *threshold_ns *= 2;
    recorded.kind = kind;
    recorded.sum = search.sum;
    recorded.began_ns = search.now_ns;
}

void hang_cancel(void)
{
    struct stall_search search = find_stalls(CANCELLED_AFTER_NS);
    if (!search.sum || hang_cancelled())
        return;
    take(&cancelled, GTRACE_INCIDENT_HANG, &search);
    if (!incident_waits_for_peers(snapshot_incident(&cancelled))) {
        snapshot_deinit(&cancelled);
        return;
    }
    cancelled.incident.cancelled_ns = cancelled.incident.time_ns;
    publish_first(&cancelled, false);
    publish_final(&cancelled);
    hang_forget();
}

struct snapshot *hang_cancelled(void)
{
    return cancelled.incident.cancelled_ns ? &cancelled : NULL;
}

void hang_forget(void)
{
    recorded.sum = 0;
}
