#include "record/progress/sampler.h"

#include "record/state/graph/version.h"
#include "record/state/history.h"
#include "trace/lookup.h"

#include "record/host/locks.h"

#include <string.h>

enum {
    CAPACITY = 4096,
    MERGE_REACH = 16,
};

struct sample {
    struct signature *call; /* both with references */
    struct signature *work; /* the call's own, or that of a replay's node */
    uint64_t id;            /* of the call */
    uint64_t time_ns;
    uint64_t held_us;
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

void sampler_charge(const struct stream *stream, uint64_t weight_ns)
{
    const struct pending *pending = queue_at(&stream->queue, stream->queue.frontier);
    const struct operation *call = pending->operation;
    const struct operation *node =
        pending->graph ? graph_version_running(pending->graph, call->launch.replay) : NULL;
    struct sample sample = {
        .call = call->signature,
        .work = (node ? node : call)->signature,
        .id = hash_mix(operation_id(call), call->entered_ns),
        .time_ns = stream->queue.seen_pending_ns,
        .held_us = weight_ns / NS_PER_US,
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

void sampler_drain(void (*visit)(const struct operation *sample))
{
    struct samples *full = swap_halves();
    for (const struct sample *sample = full->items; sample < full->items + full->count; sample++) {
        struct signature signature = signature_of(sample);
        visit(&(struct operation){
            .signature = &signature, .entered_ns = sample->time_ns, .sampled_us = sample->held_us});
        signature_release(sample->call);
        signature_release(sample->work);
    }
    full->count = 0;
}
