#include "record/progress/sampler.h"

#include "record/state/graph/version.h"
#include "record/state/journal.h"
#include "support/lock.h"
#include "trace/lookup.h"

enum {
    CAPACITY = 4096,
    MERGE_REACH = 16,
};

struct samples {
    struct operation items[CAPACITY];
    size_t count;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct samples halves[2];
static struct samples *filling = halves;

/* On success the sample holds its references. */
static bool describe_frontier(struct queue *queue, struct operation *sample)
{
    HOLD(&queue->lock);
    const struct pending *pending = queue_at(queue, queue->frontier);
    const struct operation *node =
        pending->graph ? graph_version_running(pending->graph, pending->operation.values[2]) : NULL;
    const struct operation *work = node ? node : &pending->operation;
    if (!trace_kind(work->shape.kind)->can_fault)
        return false;

    *sample = (struct operation){
        .shape = pending->operation.shape,
        .site = work->site,
        .kernel = work->kernel,
        .id = pending->operation.id,
        .entered_ns = queue->seen_pending_ns,
    };
    sample->shape.kind = GTRACE_KIND_SAMPLE;
    sample->shape.subject = work->shape.kind;
    sample->shape.flags = node ? GTRACE_FLAG_GRAPH_NODE : 0;
    operation_set_dimensions(sample, work->shape.grid, work->shape.block, work->shape.shared_bytes);
    operation_retain(sample);
    return true;
}

/* A long operation is seen at many ticks, and needs only one event. */
static bool merge(const struct operation *sample)
{
    for (size_t back = 1; back <= MERGE_REACH && back <= filling->count; back++) {
        struct operation *earlier = &filling->items[filling->count - back];
        if (earlier->id == sample->id && earlier->site == sample->site &&
            earlier->kernel == sample->kernel) {
            earlier->values[0] += sample->values[0];
            return true;
        }
    }
    return false;
}

void sampler_charge(struct stream *stream, uint64_t weight_ns)
{
    struct operation sample;
    if (!describe_frontier(&stream->queue, &sample))
        return;
    sample.values[0] = weight_ns / NS_PER_US;

    HOLD(&lock);
    if (merge(&sample)) {
        operation_release(&sample);
    } else if (filling->count == CAPACITY) {
        operation_release(&sample);
        journal_count_lost(1);
    } else {
        filling->items[filling->count++] = sample;
        if (filling->count == CAPACITY / 2)
            journal_wake();
    }
}

static struct samples *swap_halves(void)
{
    HOLD(&lock);
    struct samples *full = filling;
    filling = full == halves ? halves + 1 : halves;
    return full;
}

void sampler_drain(void (*visit)(const struct operation *sample))
{
    struct samples *full = swap_halves();
    for (size_t i = 0; i < full->count; i++) {
        visit(&full->items[i]);
        operation_release(&full->items[i]);
    }
    full->count = 0;
}
