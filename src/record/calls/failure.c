#include "record/calls/failure.h"

#include "record/calls/capture.h"
#include "record/calls/catalogue.h"
#include "record/calls/images.h"
#include "record/cuda/driver.h"
#include "record/cuda/driver_log.h"
#include "record/host/notice.h"
#include "record/incident/incident.h"
#include "record/progress/graph_markers.h"
#include "record/stack/capture.h"
#include "record/state/error_details.h"
#include "record/state/history.h"
#include "record/state/tensors.h"
#include "record/writer/collector.h"
#include "record/writer/output.h"
#include "support/clock.h"
#include "trace/errors.h"

#include <string.h>

#define SAVE_TIMEOUT_NS (200 * NS_PER_MS)

static __thread bool is_unsaved;

bool failure_is_sticky(CUresult result)
{
    return result != CUDA_SUCCESS && error_info(result)->sticky;
}

COLD void failure_in_own_call(CUresult result, const struct context *context)
{
    if (!failure_is_sticky(result))
        return;
    NO_CANCELLATION();
    incident_raise_fault(result, context, clock_now());
}

/* A launch takes either kind of handle. 0 if the driver does not tell. */
static uint32_t kernel_attribute(const struct call_frame *launch, CUfunction_attribute attribute)
{
    int value = 0;
    if (kernel_library(launch->function))
        DRIVER(cuKernelGetAttribute, &value, attribute, (CUkernel)launch->function,
               (CUdevice)launch->shape.device);
    else
        DRIVER(cuFuncGetAttribute, &value, attribute, launch->function);
    return (uint32_t)value;
}

static void record_detail(CUresult result, const struct thread *thread,
                          const struct operation *error)
{
    CLEANUP(arena_deinit) struct arena arena = {0};
    const struct call_frame *frame = &thread->call;
    struct error_detail detail = {
        .call = error->signature,
        .facts = {.code = result,
                  .explanation = arena_strdup(&arena, driver_log_since(error->entered_ns))},
    };
    if (error_info(result)->breaks_capture) {
        const char *call = error->signature->shape.call;
        detail.capture =
            capture_origin(thread->tid, call && strcmp(call, "cuStreamEndCapture") == 0);
    }
    if (frame->record && image_is_missing(result))
        image_describe(frame, &detail.facts, &arena);
    if (frame->record && frame->function && result == CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES) {
        detail.facts.max_threads = kernel_attribute(frame, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
        detail.facts.registers = kernel_attribute(frame, CU_FUNC_ATTRIBUTE_NUM_REGS);
    }
    bool loses_work = frame->entry && frame->entry->enqueues;
    is_unsaved = error_details_add(&detail) &&
                 (loses_work || error_info(result)->breaks_capture || image_is_missing(result));
    signature_release(detail.capture);
}

static void record_refusal(CUresult result, struct thread *thread, const struct operation *error)
{
    if (result == CUDA_ERROR_OUT_OF_MEMORY)
        tensors_mark_refusal();
    else if (error_details_wants(error->signature, result))
        record_detail(result, thread, error);
    history_append(&thread->ring, error);
    const char *call = error->signature->shape.call;
    if (markers_were_used() && call && strncmp(call, "cuGraph", strlen("cuGraph")) == 0 &&
        strncmp(call, "cuGraphics", strlen("cuGraphics")) != 0)
        notice(GTRACE_NOTE_GENERAL,
               "%s failed with error %d (%s), and gtrace's graph markers may be the cause; try "
               "without GTRACE_GRAPH_STRIDE",
               call, result, error_info(result)->words);
}

static void record_error(CUresult result, struct thread *thread, const struct operation *call,
                         const struct context *context, uint64_t launches)
{
    struct operation_shape shape = call->signature->shape;
    bool allocates = shape.kind == GTRACE_KIND_ALLOC;
    shape.kind = GTRACE_KIND_ERROR;
    shape.flags = 0;
    struct operation error = {
        .signature = signature_reshape(call->signature, &shape),
        .entered_ns = call->entered_ns,
        .returned_ns = clock_now(),
        .error = {result, allocates ? call->memory.bytes : 0},
    };
    if (failure_is_sticky(result))
        incident_report_error(&error, operation_id(call), context, launches);
    else if (result != CUDA_ERROR_DEINITIALIZED)
        record_refusal(result, thread, &error);
    signature_release(error.signature);
}

COLD void failure_in_traced_call(CUresult result, struct thread *thread, uint64_t launches)
{
    NO_CANCELLATION();
    const struct operation *call = thread->call.record;
    record_error(result, thread, call, thread->call.context, launches);

    /* What was learned from a bad handle must not outlast it. */
    if (result == CUDA_ERROR_INVALID_HANDLE && call->signature->kernel)
        kernel_forget_functions();
}

/* For a call that has no record. */
static struct operation describe_call(const struct operation_shape *shape, uint64_t entered_ns)
{
    struct site *site = site_capture();
    struct operation call = {.signature = signature_create(shape, site, NULL),
                             .entered_ns = entered_ns};
    site_release(site);
    return call;
}

COLD void failure_in_call(CUresult result, const char *name, CUcontext handle, uint64_t entered_ns,
                          uint64_t launches)
{
    NO_CANCELLATION();
    struct thread *thread =
        result == CUDA_ERROR_DEINITIALIZED ? NULL : thread_current(&this_thread);
    if (!thread)
        return;
    const struct context *context = context_find(handle);
    struct operation_shape shape;
    thread_begin_shape(thread, &shape, name, entered_ns);
    shape.kind = GTRACE_KIND_CALL;
    shape.context = context ? context->number : 0;
    shape.device = context ? context->device : 0;
    struct operation call = describe_call(&shape, entered_ns);
    record_error(result, thread, &call, context, launches);
    signature_release(call.signature);
}

COLD void failure_save(void)
{
    if (!is_unsaved)
        return;
    is_unsaved = false;
    NO_CANCELLATION();
    uint64_t deadline_ns = clock_now() + SAVE_TIMEOUT_NS;
    collector_flush(deadline_ns);
    output_wait(deadline_ns);
}

COLD void failure_in_allocator(const char *name, uint32_t device, uint64_t bytes)
{
    NO_CANCELLATION();
    struct thread *thread = thread_current(&this_thread);
    if (!thread)
        return;
    uint64_t now_ns = clock_now();
    struct operation_shape shape;
    thread_begin_shape(thread, &shape, name, now_ns);
    shape.kind = GTRACE_KIND_ALLOC;
    shape.device = device;
    struct operation call = describe_call(&shape, now_ns);
    call.memory.bytes = bytes;
    record_error(CUDA_ERROR_OUT_OF_MEMORY, thread, &call, NULL, 0);
    signature_release(call.signature);
}
