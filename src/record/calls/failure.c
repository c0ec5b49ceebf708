#include "record/calls/failure.h"

#include "analyze/common/errors.h"
#include "record/host/notice.h"
#include "record/incident/incident.h"
#include "record/progress/graph_markers.h"
#include "record/progress/query.h"
#include "record/stack/capture.h"
#include "record/state/journal.h"
#include "support/clock.h"

#include <string.h>

bool failure_is_sticky(CUresult result)
{
    return result != CUDA_SUCCESS && error_info(result)->sticky;
}

void failure_in_own_call(CUresult result, const struct context *context, uint64_t entered_ns)
{
    if (!failure_is_sticky(result))
        return;
    uint64_t now_ns = clock_now();
    query_note_sticky_error(entered_ns);
    incident_raise_fault(result, context, now_ns);
}

static void record_refusal(CUresult result, struct operation *error)
{
    journal_append(error, NULL);
    const char *call = error->shape.call;
    if (markers_were_used() && strncmp(call, "cuGraph", strlen("cuGraph")) == 0 &&
        strncmp(call, "cuGraphics", strlen("cuGraphics")) != 0)
        notice(GTRACE_NOTE_GENERAL,
               "%s failed with error %d (%s), and gtrace's graph markers may be the cause; try "
               "without GTRACE_GRAPH_STRIDE",
               call, result, error_info(result)->words);
}

static void record_error(CUresult result, struct operation *error, const struct context *context,
                         uint64_t launches)
{
    bool allocates = error->shape.kind == GTRACE_KIND_ALLOC;
    error->shape.kind = GTRACE_KIND_ERROR;
    error->shape.flags = 0;
    error->argument_bytes = 0;
    error->values[0] = result;
    error->values[1] = allocates ? error->values[1] : 0;
    error->returned_ns = clock_now();
    if (failure_is_sticky(result))
        incident_report_error(error, context, launches);
    else if (result != CUDA_ERROR_DEINITIALIZED)
        record_refusal(result, error);
}

void failure_in_traced_call(CUresult result, const struct call_frame *frame, uint64_t launches)
{
    struct operation error = frame->traced.operation;
    if (failure_is_sticky(result))
        query_note_sticky_error(error.entered_ns);
    record_error(result, &error, frame->context, launches);

    /* What was learned from a bad handle must not outlast it. */
    if (result == CUDA_ERROR_INVALID_HANDLE && error.kernel)
        kernel_forget_functions();
}

void failure_in_call(CUresult result, const char *name, CUcontext handle, uint64_t entered_ns,
                     uint64_t launches)
{
    if (failure_is_sticky(result))
        query_note_sticky_error(entered_ns);
    struct thread *thread = result == CUDA_ERROR_DEINITIALIZED ? NULL : thread_current();
    if (!thread)
        return;
    const struct context *context = context_find(handle);
    struct operation error;
    thread_begin_operation(thread, &error, name, entered_ns);
    error.shape.kind = GTRACE_KIND_CALL;
    error.shape.context = context ? context->number : 0;
    error.shape.device = context ? context->device : 0;
    error.site = site_capture();
    record_error(result, &error, context, launches);
    operation_release(&error);
}
