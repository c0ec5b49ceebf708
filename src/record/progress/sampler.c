#include "record/progress/sampler.h"

#include "record/host/settings.h"
#include "record/state/graph/version.h"
#include "record/state/history.h"
#include "record/state/profile_window.h"
#include "trace/lookup.h"

#include "record/host/locks.h"
#include "record/host/mode.h"

#include <string.h>

enum {
    CAPACITY = 4096,
    MERGE_REACH = 16,
    MAX_WEIGHT = 10, /* a longer gap between rounds says little about who held the stream in it */
};

struct sample {
    struct signature *call; /* both with references */
    struct signature *work; /* the call's own, or that of a replay's node */
    uint64_t id;            /* of the call */
    uint64_t time_ns;
    uint64_t held_us;
    uint64_t queued_us;
};

struct samples {
    struct sample items[CAPACITY];
    size_t count;
};

static struct mutex lock = MUTEX_INIT(RANK_LEAF);
static struct samples halves[2];
static struct samples *filling = halves;

/* A long operation is seen at many ticks, and needs only one event. */
static bool merge(const struct sample *sample)
{
    for (size_t back = 1; back <= MERGE_REACH && back <= filling->count; back++) {
        struct sample *earlier = &filling->items[filling->count - back];
        if (earlier->id == sample->id && earlier->work == sample->work) {
            earlier->held_us += sample->held_us;
            return true;
        }
    }
    return false;
}

static bool is_wanted(uint64_t now_ns)
{
    return profile_tier == GTRACE_TIER_SAMPLED && window_is_open(now_ns);
}

/* Whole ticks compress well. */
static uint64_t ticks_between(uint64_t from_ns, uint64_t until_ns)
{
    return until_ns / TRACE_TICK_NS - from_ns / TRACE_TICK_NS;
}

static void charge(const struct operation *call, struct signature *work, uint64_t enqueued_ns,
                   uint64_t seen_ns, uint64_t ticks)
{
    uint64_t first_ns = seen_ns - (ticks - 1) * TRACE_TICK_NS;
    struct sample sample = {
        .call = call->signature,
        .work = work,
        .id = hash_mix(operation_id(call), call->entered_ns),
        .time_ns = first_ns,
        .held_us = ticks * TRACE_TICK_NS / NS_PER_US,
        .queued_us = first_ns > enqueued_ns ? (first_ns - enqueued_ns) / NS_PER_US : 0,
    };
    HOLD(&lock);
    if (!trace_kind(sample.work->shape.kind)->can_fault || merge(&sample))
        return;
    if (filling->count == CAPACITY) {
        history_count_lost(1);
        return;
    }
    signature_retain(sample.call);
    signature_retain(sample.work);
    filling->items[filling->count++] = sample;
    if (filling->count == CAPACITY / 2)
        ring_wake();
}

uint64_t sampler_weight(uint64_t previous_ns, uint64_t now_ns)
{
    uint64_t ticks = is_wanted(now_ns) ? ticks_between(previous_ns, now_ns) : 0;
    return ticks < MAX_WEIGHT ? ticks : MAX_WEIGHT;
}

void sampler_charge(const struct stream *stream, uint64_t weight)
{
    const struct pending *pending = queue_at(&stream->queue, stream->queue.frontier);
    const struct operation *call = pending->operation;
    const struct operation *node =
        pending->graph ? graph_version_running(pending->graph, call->launch.replay) : NULL;
    /* A query reads the event as it ends, and takes longer than a small kernel runs. */
    charge(call, (node ? node : call)->signature, call->returned_ns, stream->queue.answered_ns,
           weight);
}

void sampler_charge_call(const struct stream *stream, const struct operation *call)
{
    uint64_t held_ns = stream->queue.seen_pending_ns;
    uint64_t from_ns = held_ns > call->entered_ns ? held_ns : call->entered_ns;
    uint64_t ticks = from_ns < call->returned_ns ? ticks_between(from_ns, call->returned_ns) : 0;
    if (ticks && is_wanted(call->returned_ns) && mode_marks_streams())
        charge(call, call->signature, call->entered_ns,
               call->returned_ns / TRACE_TICK_NS * TRACE_TICK_NS, ticks);
}

static struct samples *swap_halves(void)
{
    HOLD(&lock);
    struct samples *full = filling;
    filling = full == halves ? halves + 1 : halves;
    return full;
}

static struct signature signature_of(const struct sample *sample)
{
    const struct signature *work = sample->work;
    struct signature signature = {
        .kernel = work->kernel, .site = work->site, .shape = sample->call->shape};
    struct operation_shape *shape = &signature.shape;
    shape->kind = GTRACE_KIND_SAMPLE;
    shape->subject = work->shape.kind;
    shape->flags = work->shape.flags & GTRACE_FLAG_GRAPH_NODE;
    memcpy(shape->grid, work->shape.grid, sizeof(shape->grid));
    memcpy(shape->block, work->shape.block, sizeof(shape->block));
    shape->shared_bytes = work->shape.shared_bytes;
    return signature;
}

void sampler_drain(void (*drain_calls)(void), void (*visit)(const struct operation *sample))
{
    struct samples *full = swap_halves();
    drain_calls();
    for (const struct sample *sample = full->items; sample < full->items + full->count; sample++) {
        struct signature signature = signature_of(sample);
        visit(&(struct operation){.signature = &signature,
                                  .entered_ns = sample->time_ns,
                                  .sample = {sample->held_us, sample->queued_us}});
        signature_release(sample->call);
        signature_release(sample->work);
    }
    full->count = 0;
}
