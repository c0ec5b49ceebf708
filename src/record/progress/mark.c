#include "record/progress/mark.h"

#include "record/cuda/driver.h"
#include "record/host/settings.h"
#include "record/progress/watcher.h"
#include "record/state/connections.h"
#include "record/state/journal.h"
#include "record/state/watched.h"
#include "support/clock.h"
#include "support/lock.h"

static CUresult record_event(struct stream *stream, uint64_t position, CUevent *recorded)
{
    /* A stream that is used once should not hoard events. */
    size_t wanted = position < STREAM_SPARE_EVENTS ? 1 : STREAM_SPARE_EVENTS;
    if (!stream->spare_count)
        stream->spare_count = context_take_events(stream->context, stream->spare_events, wanted);
    if (!stream->spare_count)
        return CUDA_ERROR_OUT_OF_MEMORY;
    CUresult result =
        DRIVER(cuEventRecord, stream->spare_events[stream->spare_count - 1], stream->handle);
    if (result == CUDA_SUCCESS)
        *recorded = stream->spare_events[--stream->spare_count];
    return result;
}

CUresult mark_operation(struct stream *stream, struct operation *operation,
                        const uint8_t *arguments, struct graph_version *graph)
{
    HOLD(&stream->mark_lock);
    struct pending pending = {.graph = graph};
    CUresult result = CUDA_SUCCESS;
    uint64_t position;
    bool has_room = queue_make_room(&stream->queue, &position);
    if (has_room && settings.markers != GTRACE_MARKERS_OFF && watcher_is_running()) {
        pending.writes_slot = stream->slot.host && connections_suffice() &&
                              DRIVER(cuStreamWriteValue32_v2, stream->handle, stream->slot.device,
                                     (uint32_t)(position + 1), 0) == CUDA_SUCCESS;
        result = record_event(stream, position, &pending.event);
    }
    operation->returned_ns = clock_now();
    journal_append(operation, arguments);
    if (has_room) {
        pending.operation = *operation;
        queue_push(&stream->queue, &pending);
    }
    watched_add(stream);
    return result;
}

/* With marks, only the watcher removes entries, since it queries their events without a lock. */
void mark_synchronized(struct stream *stream, uint64_t entered_ns)
{
    if (settings.markers == GTRACE_MARKERS_OFF)
        queue_finish_by(&stream->queue, entered_ns);
}

void mark_context_synchronized(const struct context *context, uint64_t entered_ns)
{
    if (settings.markers != GTRACE_MARKERS_OFF)
        return;
    struct stream_list list CLEANUP(stream_list_deinit) = {0};
    watched_copy(&list);
    for (size_t i = 0; i < list.count; i++) {
        if (list.streams[i]->context == context)
            mark_synchronized(list.streams[i], entered_ns);
    }
}
