/* Calls that begin or end contexts, streams and code, or concern other tools. */
#include "record/calls/lifecycle.h"

#include "record/calls/call.h"
#include "record/cuda/core_dumps.h"
#include "record/cuda/cubin.h"
#include "record/cuda/devices.h"
#include "record/cuda/driver.h"
#include "record/host/adapter.h"
#include "record/host/notice.h"
#include "record/host/observer.h"
#include "record/host/settings.h"
#include "record/incident/incident.h"
#include "record/progress/watcher.h"
#include "record/stack/capture.h"
#include "record/state/allocations.h"
#include "record/state/connections.h"
#include "record/state/profile_window.h"
#include "record/state/unrecognised.h"
#include "support/clock.h"

#include <unistd.h>

static struct {
    _Atomic(CUcontext) handle;
    atomic_int references;
} primaries[MAX_DEVICES];

void lifecycle_end_context(struct context *context)
{
    if (!context || !context_end(context))
        return;
    unrecognised_end_context(context);
    stream_forget_context(context);
    kernel_forget_functions();

    struct thread *thread = thread_current(&this_thread);
    if (!thread)
        return;
    /* The call that ends it may be one that has no callback. */
    struct operation_shape shape;
    struct operation call = {.entered_ns = clock_now()};
    thread_begin_shape(thread, &shape, thread->call.record ? thread->call.shape.call : NULL,
                       call.entered_ns);
    struct site *site = site_capture();
    call.signature = signature_create(&shape, site, NULL);
    call.returned_ns = clock_now();
    allocations_free_context(&thread->ring, context->number, &call);
    signature_release(call.signature);
    site_release(site);
}

struct context *lifecycle_prepare_end(CUcontext handle)
{
    struct context *context = handle ? context_find(handle) : NULL;
    if (context) {
        watcher_drain(context);
        incident_settle();
        OBSERVER_CALL(context_ends, context);
    }
    watcher_park();
    return context;
}

static void finish_end(struct call_frame *frame)
{
    if (frame->succeeded)
        lifecycle_end_context(frame->ending);
    watcher_unpark();
}

static void destroy_context(struct call_frame *frame)
{
    frame->ending = lifecycle_prepare_end(((const cuCtxDestroy_v2_params *)frame->parameters)->ctx);
}

/* Only CUPTI can say whether that was the last reference. */
static void detach_context(struct call_frame *frame)
{
    lifecycle_prepare_end(((const cuCtxDetach_params *)frame->parameters)->ctx);
}

static void destroy_green_context(struct call_frame *frame)
{
    CUcontext handle = NULL;
    ASK_DRIVER(cuCtxFromGreenCtx, &handle,
               ((const cuGreenCtxDestroy_params *)frame->parameters)->hCtx);
    frame->ending = lifecycle_prepare_end(handle);
}

static bool is_tracked(CUdevice device)
{
    return device >= 0 && device < MAX_DEVICES;
}

static void retained_primary(struct call_frame *frame)
{
    const cuDevicePrimaryCtxRetain_params *retain = frame->parameters;
    if (frame->succeeded && is_tracked(retain->dev)) {
        primaries[retain->dev].handle = *retain->pctx;
        primaries[retain->dev].references++;
    }
}

static void release_primary(struct call_frame *frame)
{
    CUdevice device = ((const cuDevicePrimaryCtxRelease_v2_params *)frame->parameters)->dev;
    bool last = is_tracked(device) && primaries[device].references > 0 &&
                --primaries[device].references == 0;
    lifecycle_prepare_end(last ? primaries[device].handle : NULL);
}

/* Which context it was, and whether another thread still holds it, only CUPTI can say. */
static void unpark_watcher(struct call_frame *frame)
{
    (void)frame;
    watcher_unpark();
}

static void reset_primary(struct call_frame *frame)
{
    CUdevice device = ((const cuDevicePrimaryCtxReset_v2_params *)frame->parameters)->dev;
    lifecycle_prepare_end(is_tracked(device) ? primaries[device].handle : NULL);
}

static void create_stream(struct call_frame *frame)
{
    (void)frame;
    connections_add_stream();
}

/* At the entry, while no other thread can be given the same handle. */
static void destroy_stream(struct call_frame *frame)
{
    stream_forget(((const cuStreamDestroy_v2_params *)frame->parameters)->hStream);
}

static void start_profiler(struct call_frame *frame)
{
    (void)frame;
    window_request(true, clock_now());
}

static void stop_profiler(struct call_frame *frame)
{
    (void)frame;
    window_request(false, clock_now());
}

static void set_core_dumps(struct call_frame *frame)
{
    const cuCoredumpSetAttribute_params *set = frame->parameters;
    bool enables = set->attrib == CU_COREDUMP_ENABLE_ON_EXCEPTION ||
                   set->attrib == CU_COREDUMP_ENABLE_USER_TRIGGER;
    if (frame->succeeded && enables && set->value && *(const bool *)set->value)
        core_dumps_warn(frame->shape.call);
}

/* Its first parameter is the process. */
static void explain_checkpoint(struct call_frame *frame)
{
    if (frame->data->result == CUDA_ERROR_NOT_SUPPORTED &&
        *(const int *)frame->parameters == getpid())
        notice(GTRACE_NOTE_GENERAL, "the driver refuses a checkpoint once a process has started "
                                    "CUPTI, as gtrace has; run this job without gtrace");
}

/* A profiler may start with this call, which does not go into the trace. */
static void check_for_profiler(struct call_frame *frame)
{
    struct exporter exporter CLEANUP(exporter_deinit) = {0};
    export_site(&exporter, frame->record->signature->site);
    ADAPTERS_CALL(frames_seen, &exporter.dictionary);
}

#define ENDS(function, begin, end)                                                                 \
    CALL(function, CALL, .before = begin, .after = end, .spares_context = true)

const struct call lifecycle_calls[] = {
    ENDS(CtxDestroy, destroy_context, finish_end),
    ENDS(CtxDestroy_v2, destroy_context, finish_end),
    ENDS(CtxDetach, detach_context, unpark_watcher),
    ENDS(GreenCtxDestroy, destroy_green_context, finish_end),
    ENDS(DevicePrimaryCtxReset, reset_primary, unpark_watcher),
    ENDS(DevicePrimaryCtxReset_v2, reset_primary, unpark_watcher),
    ENDS(DevicePrimaryCtxRelease, release_primary, unpark_watcher),
    ENDS(DevicePrimaryCtxRelease_v2, release_primary, unpark_watcher),
    ENDS(StreamDestroy, destroy_stream, NULL),
    ENDS(StreamDestroy_v2, destroy_stream, NULL),
    CALL(DevicePrimaryCtxRetain, CALL, .after = retained_primary, .spares_context = true),
    CALL(DeviceGetCount, CALL, .after = check_for_profiler, .spares_context = true),
    CALL(StreamCreate, CALL, .before = create_stream, .spares_context = true),
    CALL(StreamCreateWithPriority, CALL, .before = create_stream, .spares_context = true),
    CALL(GreenCtxStreamCreate, CALL, .before = create_stream, .spares_context = true),
    CALL(CoredumpSetAttribute, CALL, .after = set_core_dumps, .spares_context = true),
    CALL(CoredumpSetAttributeGlobal, CALL, .after = set_core_dumps, .spares_context = true),
    CALL(CheckpointProcessLock, CALL, .after = explain_checkpoint, .spares_context = true),
    CALL(ProfilerStart, CALL, .after = start_profiler),
    CALL(ProfilerStop, CALL, .after = stop_profiler),
    {0},
};
