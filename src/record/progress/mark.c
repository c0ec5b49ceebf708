#include "record/progress/mark.h"

#include "record/cuda/driver.h"
#include "record/host/mode.h"
#include "record/host/own_thread.h"
#include "record/host/settings.h"
#include "record/progress/watcher.h"
#include "record/state/connections.h"
#include "record/state/graph/version.h"
#include "record/state/watched.h"
#include "support/clock.h"

/*
 * A context's legacy_mark is the event behind the legacy stream's latest work, NULL if there is no
 * such work, or this if it has no mark. The event is used again only after that work has finished.
 */
#define UNMARKED ((CUevent)1)

static bool marks_are_made(void)
{
    return mode_marks_streams() && watcher_is_running();
}

static void set_legacy_mark(const struct stream *stream, CUevent event)
{
    if (stream->flags & GTRACE_STREAM_LEGACY)
        atomic_store_explicit(&stream->context->legacy_mark, event, memory_order_relaxed);
}

static CUresult query(CUevent event)
{
    NO_CANCELLATION();
    USE_CONTEXT(NULL);
    return DRIVER(cuEventQuery, event);
}

bool mark_suits_wait(const struct stream *stream, CUevent awaited)
{
    if (!marks_are_made())
        return true;
    /* The driver drops a wait for an event that was never recorded, and calls that event done. */
    if (stream->flags & GTRACE_STREAM_LEGACY)
        return !awaited || query(awaited) != CUDA_SUCCESS;
    /* On a blocking stream, no wait is held up by the legacy stream. */
    CUevent legacy = stream->flags & GTRACE_STREAM_BLOCKING ? stream->context->legacy_mark : NULL;
    return !legacy || (legacy != UNMARKED && query(legacy) != CUDA_ERROR_NOT_READY);
}

void mark_left_out(const struct stream *stream)
{
    set_legacy_mark(stream, UNMARKED);
}

static CUresult enqueue_marks(struct stream *stream, struct pending *pending)
{
    pending->writes_slot = stream->slot.host && connections_suffice() &&
                           DRIVER(cuStreamWriteValue32_v2, stream->handle, stream->slot.device,
                                  (uint32_t)(stream->queue.end + 1), 0) == CUDA_SUCCESS;
    CUevent event = queue_next_event(&stream->queue);
    CUresult result = event ? DRIVER(cuEventRecordWithFlags_ptsz, event, stream->handle, 0)
                            : CUDA_ERROR_OUT_OF_MEMORY;
    if (result == CUDA_SUCCESS)
        pending->event = event;
    return result;
}

HOT CUresult mark_operation(struct stream *stream, struct operation *record,
                            struct graph_version *graph)
{
    struct pending pending = {.operation = record, .graph = graph};
    CUresult result = CUDA_SUCCESS;
    stream_lock(stream);
    bool has_room = queue_make_room(&stream->queue);
    if (has_room && marks_are_made())
        result = enqueue_marks(stream, &pending);
    set_legacy_mark(stream, pending.event ? pending.event : UNMARKED);
    record->returned_ns = clock_now();
    if (has_room)
        queue_push(&stream->queue, pending);
    else
        graph_version_release(graph);
    if (UNLIKELY(!stream->watched))
        watched_add(stream);
    stream_unlock(stream);
    return result;
}

/* With marks, the watcher sees the same for itself. */
static void note_synchronization(_Atomic uint64_t *synchronized_ns, uint64_t entered_ns)
{
    if (mode_marks_streams())
        return;
    uint64_t before_ns = *synchronized_ns;
    while (before_ns < entered_ns &&
           !atomic_compare_exchange_weak(synchronized_ns, &before_ns, entered_ns))
        continue;
}

void mark_synchronized(struct stream *stream, uint64_t entered_ns)
{
    note_synchronization(&stream->queue.synchronized_ns, entered_ns);
}

void mark_context_synchronized(struct context *context, uint64_t entered_ns)
{
    if (!context)
        return;
    note_synchronization(&context->synchronized_ns, entered_ns);
    CUevent unmarked = UNMARKED;
    atomic_compare_exchange_strong(&context->legacy_mark, &unmarked, NULL);
}
