#include "record/progress/watcher.h"

#include "record/cuda/devices.h"
#include "record/cuda/driver.h"
#include "record/host/own_thread.h"
#include "record/progress/frontier.h"
#include "record/progress/sampler.h"
#include "record/state/watched.h"
#include "support/clock.h"
#include "trace/errors.h"

#include "record/host/mode.h"
#include "support/map.h"

#include <sys/prctl.h>

#define TICK_NS TRACE_TICK_NS
/* A fault begins as a stall. Looking twice as often then keeps the evidence fresh despite jitter.
 */
#define ALERT_FOR_NS (30 * NS_PER_MS)
/* With no marks there is no frontier to keep fresh, only an error to notice. */
#define UNMARKED_TICK_NS (20 * NS_PER_MS)
/* Idle streams stay watched for a while, so that a launch seldom pays for waking the thread. */
#define PRUNE_EVERY_NS (50 * NS_PER_MS)
#define DRAIN_TIMEOUT_NS NS_PER_SECOND

enum {
    MAX_SLOW_KERNELS = 4096
};

struct round {
    uint64_t began_ns;
    uint64_t sample_weight; /* 0 when no samples are wanted */
    bool stalled_oddly;
    bool newly_stalled;
};

static struct watcher_callbacks callbacks;
static atomic_bool running;
static atomic_int parked;
static atomic_bool querying;
static atomic_uint_fast64_t rounds, looked_ns;

/* Any event that was ever recorded reports its context's error. */
static CUresult query_sentinel(struct context *context, const struct round *round)
{
    if (context->sentinel_queried_ns == round->began_ns)
        return CUDA_SUCCESS;
    context->sentinel_queried_ns = round->began_ns;
    if (!context->sentinel) {
        USE_CONTEXT(context->handle);
        devices_add(context->device);
        CUstream stream;
        CUresult result = DRIVER(cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING);
        if (result == CUDA_SUCCESS)
            result = DRIVER(cuEventCreate, &context->sentinel, CU_EVENT_DISABLE_TIMING);
        return result == CUDA_SUCCESS ? DRIVER(cuEventRecord, context->sentinel, stream) : result;
    }
    return DRIVER(cuEventQuery, context->sentinel);
}

/* Work that has held its stream this long before is only slow. */
static bool is_first_stall(const struct stall *stall)
{
    static struct map first_stalls; /* when each began, by the work */
    const struct signature *work = stall->signature;
    uint64_t key = work->kernel ? work->kernel->id : site_id(work->site);
    uint64_t since_ns = map_get(&first_stalls, key);
    if (since_ns)
        return since_ns == stall->since_ns;
    if (first_stalls.count == MAX_SLOW_KERNELS)
        map_deinit(&first_stalls);
    map_put(&first_stalls, key, stall->since_ns);
    return true;
}

static CUresult watch_stream(struct stream *stream, struct round *round)
{
    /* While a call is still ending the context, its work may be what that call waits for. */
    if (stream->context->ended && !parked)
        watched_abandon(stream);
    if (stream->context->ended)
        return CUDA_SUCCESS;
    if (!mode_marks_streams())
        return query_sentinel(stream->context, round);
    CUresult result = frontier_advance(stream);
    if (result == CUDA_ERROR_NOT_READY) {
        struct stall stall = frontier_stall(stream);
        round->stalled_oddly |= stall.length_ns > 0 && is_first_stall(&stall);
        round->newly_stalled |= stall.length_ns > 0 && stall.length_ns < ALERT_FOR_NS;
        if (round->sample_weight)
            sampler_charge(stream, round->sample_weight);
    }
    return result;
}

static void watch_streams(const struct stream_list *list, struct round *round)
{
    /* Set here and not as the thread starts, which is inside cuInit. */
    static bool relaxed;
    if (!relaxed && running)
        relaxed = driver_scope_enter(NULL).relaxed;

    HOLD_FOR_READING(&context_lifetime);
    for (size_t i = 0; i < list->count && running; i++) {
        CUresult result = watch_stream(list->streams[i], round);
        if (result == CUDA_ERROR_DEINITIALIZED) {
            running = false;
        } else if (error_info(result)->sticky) {
            callbacks.found_fault(result, list->streams[i]->context, clock_now());
            running = false;
        }
    }
}

/* Announces itself before it looks at `parked`, as watcher_park() does the other way round. */
static void run_round(struct stream_list *list, struct round *round)
{
    watched_copy(list);
    querying = true;
    if (!parked) {
        watch_streams(list, round);
        looked_ns = round->began_ns;
    }
    querying = false;
    rounds++;
}

static uint64_t next_tick_length(const struct round *round)
{
    if (!mode_marks_streams())
        return UNMARKED_TICK_NS;
    return round->newly_stalled ? TICK_NS / 2 : TICK_NS;
}

static void watch(void)
{
    prctl(PR_SET_TIMERSLACK, 1);
    struct stream_list list CLEANUP(stream_list_deinit) = {0};
    uint64_t tick_ns = TICK_NS;
    uint64_t previous_ns = 0, pruned_ns = 0;
    while (running) {
        if (!list.count) {
            callbacks.expect_fault(false);
            watched_wait();
            previous_ns = clock_now();
        }
        clock_sleep_until((previous_ns / tick_ns + 1) * tick_ns);
        struct round round = {.began_ns = clock_now()};
        round.sample_weight = sampler_weight(previous_ns, round.began_ns);
        run_round(&list, &round);
        previous_ns = round.began_ns;
        tick_ns = next_tick_length(&round);

        if (running)
            callbacks.expect_fault(round.stalled_oddly);
        if (round.began_ns - pruned_ns >= PRUNE_EVERY_NS) {
            watched_prune();
            pruned_ns = round.began_ns;
        }
    }
}

bool watcher_start(struct watcher_callbacks given)
{
    callbacks = given;
    running = true;
    if (!own_thread_start_detached("gtrace-watch", watch))
        running = false;
    return running;
}

static bool is_out_of_driver(void)
{
    return !querying;
}

void watcher_stop(uint64_t deadline_ns)
{
    running = false;
    clock_wait_for(is_out_of_driver, deadline_ns);
}

HOT bool watcher_is_running(void)
{
    return running;
}

uint64_t watcher_last_look(void)
{
    return looked_ns;
}

void watcher_park(void)
{
    parked++;
    clock_wait_for(is_out_of_driver, clock_now() + 2 * NS_PER_SECOND);
}

void watcher_unpark(void)
{
    parked--;
}

void watcher_look_again(uint64_t deadline_ns)
{
    uint64_t wanted = rounds + 2;
    while (running && !parked && rounds < wanted && watched_unfinished(NULL) &&
           clock_now() < deadline_ns)
        clock_sleep_until(clock_now() + TICK_NS / 4);
}

void watcher_drain(const struct context *context)
{
    uint64_t deadline_ns = clock_now() + DRAIN_TIMEOUT_NS;
    if (!mode_marks_streams()) {
        watcher_look_again(deadline_ns);
        return;
    }
    while (running && !parked && watched_unfinished(context) && clock_now() < deadline_ns)
        clock_sleep_until(clock_now() + TICK_NS / 4);
}
