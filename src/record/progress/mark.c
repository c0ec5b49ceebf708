#include "record/progress/mark.h"

#include "record/cuda/driver.h"
#include "record/host/settings.h"
#include "record/progress/watcher.h"
#include "record/state/connections.h"
#include "record/state/graph/version.h"
#include "record/state/watched.h"
#include "support/clock.h"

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
    if (has_room && settings.markers != GTRACE_MARKERS_OFF && watcher_is_running())
        result = enqueue_marks(stream, &pending);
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
    if (settings.markers != GTRACE_MARKERS_OFF)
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
    if (context)
        note_synchronization(&context->synchronized_ns, entered_ns);
}
