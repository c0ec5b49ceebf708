/* Events, and the controls that make a query of one late. */
#include "capture.h"
#include "context.h"
#include "stream.h"

#include <stdatomic.h>

/* Never freed, so that a use after its destruction is caught. */
struct CUevent_st {
    CUcontext context;
    uint32_t context_id; /* 0 once it is destroyed */
    struct task *task;
    struct capture *capture;
    struct list captured_nodes;
};

static _Atomic enum fake_hold hold;
static atomic_bool is_holding;

static CUresult event_check(CUevent event)
{
    REQUIRE(event, CUDA_ERROR_INVALID_HANDLE);
    if (!event->context_id || event->context->id != event->context_id)
        misuse("an event was used after it, or its context, was destroyed");
    return context_status(event->context);
}

static CUresult event_check_for_host(CUevent event)
{
    TRY(event_check(event));
    return capture_forbid(event->capture, CUDA_ERROR_CAPTURED_EVENT);
}

DRIVER_CALL(cuEventCreate, IN_CONTEXT, (CUevent * out, unsigned flags), out, flags)
{
    *out = allocate_zeroed(sizeof(**out));
    (*out)->context = context_current();
    (*out)->context_id = context_current()->id;
    context_current()->live_events++;
    fake_counts.live_events++;
    return CUDA_SUCCESS;
}

DRIVER_CALL(cuEventDestroy_v2, ANY_TIME, (CUevent event), event)
{
    TRY(event_check(event));
    event->context_id = 0;
    task_drop(&event->task);
    list_deinit(&event->captured_nodes);
    event->context->live_events--;
    fake_counts.live_events--;
    return CUDA_SUCCESS;
}

static CUresult record_event(CUevent event, CUstream stream)
{
    TRY(event_check(event));
    TRY(stream_resolve_for_work(&stream));
    REQUIRE(stream->context == event->context, CUDA_ERROR_INVALID_HANDLE);
    event->capture = stream->capture;
    event->captured_nodes.count = 0;
    context_prolong_freeze(event->context);
    if (stream->capture) {
        list_merge(&event->captured_nodes, &stream->captured_tail);
        return CUDA_SUCCESS;
    }
    stream_append_join(stream, NULL);
    task_assign(&event->task, stream->tail);
    return CUDA_SUCCESS;
}

STREAM_CALL(cuEventRecord, _ptsz, ANY_TIME, (CUevent event, CUstream stream), event, stream)
{
    return record_event(event, stream);
}

STREAM_CALL(cuEventRecordWithFlags, _ptsz, ANY_TIME,
            (CUevent event, CUstream stream, unsigned flags), event, stream, flags)
{
    REQUIRE(!flags, CUDA_ERROR_NOT_SUPPORTED);
    if (fake_settings.record_ms)
        driver_pause(fake_settings.record_ms * NS_PER_MS);
    return record_event(event, stream);
}

STREAM_CALL(cuStreamWaitEvent, _ptsz, ANY_TIME, (CUstream stream, CUevent event, unsigned flags),
            stream, event, flags)
{
    TRY(event_check(event));
    TRY(stream_resolve_for_work(&stream));
    if (event->capture)
        return capture_join(event->capture, stream, &event->captured_nodes);
    if (stream->capture)
        return capture_forbid(stream->capture, CUDA_ERROR_STREAM_CAPTURE_ISOLATION);
    if (event->task)
        stream_append_wait(stream, event->task);
    return CUDA_SUCCESS;
}

DRIVER_CALL(cuEventSynchronize, UNSAFE, (CUevent event), event)
{
    TRY(event_check_for_host(event));
    return task_wait(event->task);
}

static void obey_hold(enum fake_hold kind)
{
    if (hold != kind)
        return;
    driver_unlock();
    clock_let_pass();
    is_holding = true;
    while (hold == kind)
        sleep_ns(100 * NS_PER_US);
    clock_stop_passing();
    driver_lock();
}

void fake_hold_queries(enum fake_hold kind)
{
    is_holding = false;
    hold = kind;
    while (kind != FAKE_HOLD_NONE && !is_holding)
        sleep_ns(100 * NS_PER_US);
}

static CUresult answer_query(CUevent event)
{
    TRY(event_check_for_host(event));
    return task_is_finished(event->task) ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}

DRIVER_CALL(cuEventQuery, UNSAFE, (CUevent event), event)
{
    fake_counts.event_queries++;
    obey_hold(FAKE_HOLD_PREEMPTED);
    CUresult answer = answer_query(event);
    if (answer == CUDA_ERROR_NOT_READY)
        obey_hold(FAKE_HOLD_ANSWER);
    return answer;
}
