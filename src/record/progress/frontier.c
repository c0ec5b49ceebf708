#include "record/progress/frontier.h"

#include "record/cuda/driver.h"
#include "record/host/locks.h"
#include "record/state/graph/version.h"
#include "support/clock.h"

enum {
    SHORT_BACKLOG = 4,
    BURST_FACTOR = 4, /* so many rounds' launches at once will not all have finished */
    PACE_UNIT = 16,   /* the pace is kept in sixteenths */
};

struct query_times {
    uint64_t began_ns;
    uint64_t ended_ns;
};

/* The marks before `reached` were reached, and the one at `unreached` was not. */
struct frontier_search {
    uint64_t reached;
    uint64_t unreached;
    struct query_times query; /* of `unreached`; all zeros if there was none */
};

/* The nearest mark to `near` that the search has not settled, preferring a later one. */
static CUevent pick_mark(const struct queue *queue, const struct frontier_search *search,
                         uint64_t *near)
{
    uint64_t position = *near;
    while (position < search->unreached && !queue_at(queue, position)->event)
        position++;
    while (position == search->unreached || !queue_at(queue, position)->event) {
        if (position == search->reached)
            return NULL;
        position--;
    }
    *near = position;
    return queue_at(queue, position)->event;
}

static void note_frontier(struct queue *queue, const struct frontier_search *search)
{
    const struct pending *pending = queue_at(queue, search->unreached);
    uint64_t graph_progress = pending->graph ? graph_version_progress(pending->graph) : 0;
    if (!queue->stalled_since_ns || queue->frontier != search->unreached ||
        queue->graph_progress != graph_progress)
        queue->stalled_since_ns = search->query.began_ns;
    queue->frontier = search->unreached;
    queue->graph_progress = graph_progress;
    queue->seen_pending_ns = search->query.began_ns;
    queue->answered_ns = search->query.ended_ns;
}

/*
 * Queries are slow, and two settle it if the first is of the frontier or of the mark before. A
 * stream that keeps up with its launches is as far behind as it was. Any other has kept its pace.
 */
static uint64_t first_guess(const struct queue *queue, uint64_t first, uint64_t end)
{
    uint64_t behind = queue->backlog ? queue->backlog : 1, pace = queue->pace / PACE_UNIT;
    if (behind <= SHORT_BACKLOG && end - first <= BURST_FACTOR * pace + SHORT_BACKLOG)
        return end - first > behind ? end - behind : first;
    return first + pace < end ? first + pace : end - 1;
}

/* A round in which a backlog began or ended says little about the pace. */
static void note_pace(struct queue *queue, uint64_t finished, uint64_t backlog)
{
    if ((queue->backlog > SHORT_BACKLOG) == (backlog > SHORT_BACKLOG))
        queue->pace = (queue->pace + finished * PACE_UNIT) / 2;
    queue->backlog = backlog;
}

/* Strides away from the first guess until it has to bisect. */
static uint64_t next_guess(const struct frontier_search *search, uint64_t previous, uint64_t stride)
{
    if (previous < search->reached && previous + stride < search->unreached)
        return previous + stride;
    if (previous >= search->unreached && previous - search->reached >= stride)
        return previous - stride;
    return (search->reached + search->unreached) / 2;
}

CUresult frontier_advance(struct stream *stream)
{
    struct queue *queue = &stream->queue;
    struct frontier_search search = {.reached = queue->first, .unreached = queue_end(queue)};
    uint64_t first = search.reached, end = search.unreached,
             position = first_guess(queue, first, end);

    CUresult failure = CUDA_SUCCESS;
    for (uint64_t stride = 1; search.reached < search.unreached && !failure; stride *= 2) {
        CUevent event = pick_mark(queue, &search, &position);
        if (!event || stream->context->ended)
            break;
        struct query_times times = {.began_ns = clock_now()};
        CUresult result = DRIVER(cuEventQuery, event);
        times.ended_ns = clock_now();
        if (result == CUDA_SUCCESS)
            search.reached = position + 1;
        else if (result == CUDA_ERROR_NOT_READY)
            search = (struct frontier_search){search.reached, position, times};
        else
            failure = result;
        position = next_guess(&search, position, stride);
    }
    if (first < end)
        note_pace(queue, search.reached - first, end - search.reached);
    HOLD(&history_lock);
    queue->first = search.reached;
    if (failure || !search.query.began_ns)
        return failure;
    note_frontier(queue, &search);
    return CUDA_ERROR_NOT_READY;
}

struct stall frontier_stall(const struct stream *stream)
{
    const struct queue *queue = &stream->queue;
    uint64_t first = queue->first;
    if (first == queue_end(queue))
        return (struct stall){0};
    bool seen = queue->stalled_since_ns && queue->frontier >= first;
    const struct operation *frontier = queue_at(queue, seen ? queue->frontier : first)->operation;
    return (struct stall){
        .since_ns = seen ? queue->stalled_since_ns : frontier->returned_ns,
        .length_ns = seen ? queue->seen_pending_ns - queue->stalled_since_ns : 0,
        .entered_ns = frontier->entered_ns,
        .signature = frontier->signature,
    };
}
