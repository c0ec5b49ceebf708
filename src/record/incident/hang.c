#include "record/incident/hang.h"

#include "record/host/mode.h"
#include "record/host/own_thread.h"
#include "record/host/settings.h"
#include "record/host/stops.h"
#include "record/incident/publish.h"
#include "record/progress/frontier.h"
#include "record/progress/watcher.h"
#include "record/state/thread.h"
#include "record/state/watched.h"
#include "support/clock.h"
#include "trace/lookup.h"

/* A stall is recorded this early, in case the job is killed. A job that has many waits longer. */
#define SHORTEST_STALL_NS (500 * NS_PER_MS)
#define LONGEST_STALL_NS (4 * NS_PER_SECOND)
#define CALM_AFTER_NS (60 * NS_PER_SECOND)

enum {
    STOPS_KEPT = 64
};

/* What has stood still for some time. */
struct stall_search {
    uint64_t threshold_ns;
    uint64_t now_ns;
    uint64_t sum;          /* changes when a stall begins or ends; 0 for none */
    uint64_t unwatched_ns; /* the longest that any of it has gone without a look */
};

static struct {
    enum gtrace_incident_kind kind;
    uint64_t sum;
    uint64_t time_ns;
} recorded;
static uint64_t stall_threshold_ns = SHORTEST_STALL_NS;
static bool announced;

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

static void record(enum gtrace_incident_kind kind, const struct stall_search *search)
{
    recorded.time_ns = clock_now();
    struct snapshot snapshot CLEANUP(snapshot_deinit) = {
        .incident = {.kind = kind,
                     .time_ns = recorded.time_ns,
                     .hang_threshold_ns = search->threshold_ns,
                     .unwatched_ns = search->unwatched_ns},
    };
    /* A healthy run may record many stalls, so they hold only the unfinished work. */
    snapshot_take(&snapshot,
                  SNAPSHOT_COMMUNICATORS | (kind == GTRACE_INCIDENT_STALL ? 0 : SNAPSHOT_DETAILS));
    if (kind == GTRACE_INCIDENT_STALL) {
        publish_stall(&snapshot);
        return;
    }
    /* Once only: a healthy program may have many long kernels. */
    publish_first(&snapshot, !announced);
    announced = true;
    publish_final(&snapshot);
}

void hang_review(void)
{
    enum gtrace_incident_kind kind = GTRACE_INCIDENT_HANG;
    struct stall_search search = find_stalls(settings.hang_ns);
    if (!search.sum) {
        kind = GTRACE_INCIDENT_STALL;
        search = find_stalls(stall_threshold_ns);
    }
    if (!recorded.sum && search.now_ns - recorded.time_ns > CALM_AFTER_NS)
        stall_threshold_ns = SHORTEST_STALL_NS;
    if (search.sum == recorded.sum && (kind == recorded.kind || !search.sum))
        return;
    if (search.sum)
        record(kind, &search);
    else
        publish_withdrawal(recorded.kind, recorded.time_ns);
    if (recorded.sum && search.sum != recorded.sum && stall_threshold_ns < LONGEST_STALL_NS)
        stall_threshold_ns *= 2;
    recorded.kind = kind;
    recorded.sum = search.sum;
}

void hang_forget(void)
{
    recorded.sum = 0;
}
