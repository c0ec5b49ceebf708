/* Calls that order work: synchronisations, events, waits and host functions. */
#include "record/calls/call.h"
#include "record/nan/readback.h"

/* Newer than some of the headers that gtrace is built with. */
enum {
    MEM_OP_ATOMIC_REDUCTION = 8
};

static void describe_batch(struct call_frame *frame)
{
    const cuStreamBatchMemOp_v2_params *batch = frame->parameters;
    for (unsigned i = 0; batch->paramArray && i < batch->count; i++) {
        const CUstreamBatchMemOpParams *step = &batch->paramArray[i];
        bool writes = step->operation == CU_STREAM_MEM_OP_WRITE_VALUE_32 ||
                      step->operation == CU_STREAM_MEM_OP_WRITE_VALUE_64;
        if (writes || (int)step->operation == MEM_OP_ATOMIC_REDUCTION) {
            frame->shape.kind = GTRACE_KIND_WRITE_VALUE;
            frame->memory.address = writes ? step->writeValue.address : 0;
            return;
        }
        if (step->operation == CU_STREAM_MEM_OP_WAIT_VALUE_32 ||
            step->operation == CU_STREAM_MEM_OP_WAIT_VALUE_64)
            frame->memory.address = step->waitValue.address;
    }
}

static void describe_context(struct call_frame *frame)
{
    CUcontext handle = ((const cuCtxSynchronize_v2_params *)frame->parameters)->ctx;
    if (handle)
        frame->context = context_find(handle);
}

#define ON_STREAM(function, call_kind, ...)                                                        \
    CALL(function, call_kind, .stream_at = AT(function, hStream), __VA_ARGS__)
#define EVENT(function, index) .value_at[index] = AT(function, hEvent)
#define VALUE(function, call_kind)                                                                 \
    CALL(function, call_kind, .stream_at = AT(function, stream), .value_at = {AT(function, addr)})
#define VALUES(version)                                                                            \
    VALUE(StreamWriteValue32##version, WRITE_VALUE),                                               \
        VALUE(StreamWriteValue64##version, WRITE_VALUE),                                           \
        VALUE(StreamWaitValue32##version, WAIT_VALUE),                                             \
        VALUE(StreamWaitValue64##version, WAIT_VALUE),                                             \
        CALL(StreamBatchMemOp##version, WAIT_VALUE,                                                \
             .stream_at = AT(StreamBatchMemOp##version, stream), .before = describe_batch)

const struct call ordering_calls[] = {
    CALL(CtxSynchronize, SYNC_CONTEXT, ),
    CALL(CtxSynchronize_v2, SYNC_CONTEXT, .before = describe_context),
    ON_STREAM(StreamSynchronize, SYNC_STREAM, .before = readback_awaiting,
              .after = readback_awaited),
    ON_STREAM(StreamQuery, SYNC_STREAM, .flags = GTRACE_FLAG_QUERY),
    CALL(EventSynchronize, SYNC_EVENT, EVENT(EventSynchronize, 1)),
    CALL(EventQuery, SYNC_EVENT, EVENT(EventQuery, 1), .flags = GTRACE_FLAG_QUERY),

    ON_STREAM(EventRecord, RECORD_EVENT, EVENT(EventRecord, 0)),
    ON_STREAM(EventRecordWithFlags, RECORD_EVENT, EVENT(EventRecordWithFlags, 0)),
    ON_STREAM(StreamWaitEvent, WAIT_EVENT, EVENT(StreamWaitEvent, 0)),
    /* With no stream, these stand for all the streams of a context. */
    CALL(GreenCtxRecordEvent, RECORD_EVENT, EVENT(GreenCtxRecordEvent, 0)),
    CALL(GreenCtxWaitEvent, WAIT_EVENT, EVENT(GreenCtxWaitEvent, 0)),
    CALL(CtxRecordEvent, RECORD_EVENT, EVENT(CtxRecordEvent, 0)),
    CALL(CtxWaitEvent, WAIT_EVENT, EVENT(CtxWaitEvent, 0)),
    CALL(SignalExternalSemaphoresAsync, RECORD_EVENT,
         .stream_at = AT(SignalExternalSemaphoresAsync, stream)),
    CALL(WaitExternalSemaphoresAsync, WAIT_EVENT,
         .stream_at = AT(WaitExternalSemaphoresAsync, stream)),

    VALUES(),
    VALUES(_v2),

    ON_STREAM(LaunchHostFunc, HOST_FUNCTION, ),
    ON_STREAM(LaunchHostFunc_v2, HOST_FUNCTION, ),
    ON_STREAM(StreamAddCallback, HOST_FUNCTION, ),
    ON_STREAM(StreamAttachMemAsync, ORDERING, ),
    ON_STREAM(MemMapArrayAsync, ORDERING, ),
    {0},
};
