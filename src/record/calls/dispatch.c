#include "record/calls/dispatch.h"

#include "record/calls/capture.h"
#include "record/calls/catalogue.h"
#include "record/calls/failure.h"
#include "record/cuda/driver.h"
#include "record/host/adapter.h"
#include "record/host/settings.h"
#include "record/progress/mark.h"
#include "record/progress/query.h"
#include "record/state/allocations.h"
#include "record/state/journal.h"
#include "record/state/unrecognised.h"
#include "support/clock.h"
#include "trace/lookup.h"

#include "record/stack/capture.h"
#include <stdlib.h>
#include <string.h>

/* The call that this thread is in. Calls that the driver makes inside it are passed over. */
struct open_call {
    const struct catalogue_entry *entry; /* NULL between calls */
    uint32_t correlation;
    uint64_t entered_ns;
    bool described; /* the frame is filled in */
    bool profiled;
    struct call_frame frame;
};

static __thread struct open_call open_call;
static atomic_uint_fast64_t launch_count;
static bool launches_block;

void dispatch_start(void)
{
    const char *blocking = getenv("CUDA_LAUNCH_BLOCKING");
    launches_block = blocking && strcmp(blocking, "1") == 0;
}

static uint64_t read_word(const void *parameters, uint8_t at)
{
    uint64_t word = 0;
    if (at)
        memcpy(&word, (const char *)parameters + at - 1, sizeof(word));
    return word;
}

static void read_parameters(struct call_frame *frame)
{
    const struct call *call = frame->call;
    uint64_t *values = frame->traced.operation.values;
    for (size_t i = 0; i < COUNT_OF(call->value_at); i++)
        values[i] = read_word(frame->parameters, call->value_at[i]);
    if (call->height_at)
        values[1] *= read_word(frame->parameters, call->height_at);
    if (call->element_bytes)
        values[1] *= call->element_bytes;
    frame->stream = (CUstream)(uintptr_t)read_word(frame->parameters, call->stream_at);
}

/* A capturing stream is not looked up, because some questions about it would end the capture. */
static void resolve_stream(struct call_frame *frame, bool per_thread)
{
    struct operation_shape *shape = &frame->traced.operation.shape;
    CUstream handle = frame->stream;
    if (!handle)
        handle = per_thread ? CU_STREAM_PER_THREAD : CU_STREAM_LEGACY;
    if (capture_includes(handle)) {
        shape->flags |= GTRACE_FLAG_CAPTURED;
        return;
    }
    CUcontext context = frame->data->context;
    if (!context && settings.markers != GTRACE_MARKERS_OFF)
        DRIVER(cuStreamGetCtx, handle, &context);
    struct stream *stream = frame->traced.stream = thread_stream(frame->thread, context, handle);
    if (stream) {
        frame->context = stream->context;
        shape->stream = stream->number;
        shape->stream_flags = stream->flags;
    }
}

static void place_in_context(struct call_frame *frame)
{
    if (frame->context) {
        frame->traced.operation.shape.context = frame->context->number;
        frame->traced.operation.shape.device = frame->context->device;
    }
}

static bool will_run(const struct operation *operation)
{
    return trace_kind(operation->shape.kind)->enqueued &&
           !(operation->shape.flags & GTRACE_FLAG_CAPTURED);
}

static void number_launch(struct operation *operation)
{
    operation->values[0] = atomic_fetch_add_explicit(&launch_count, 1, memory_order_relaxed) + 1;
    if (launches_block)
        operation->shape.flags |= GTRACE_FLAG_BLOCKING;
    if (operation->kernel)
        operation->novelty =
            kernel_note_launch(operation->kernel, operation->shape.grid, operation->shape.block);
}

/* Work can start before its call returns, so the call is published for incidents to see. */
static void describe(struct open_call *open, struct thread *thread, const struct api_call *data)
{
    const struct call *call = open->entry->call;
    struct call_frame *frame = &open->frame;
    *frame = (struct call_frame){
        .call = call,
        .data = data,
        .parameters = data->parameters,
        .thread = thread,
        .traced.in_flight = true,
        .context = call->spares_context ? NULL : thread_context(thread, data->context),
    };
    struct operation *operation = &frame->traced.operation;
    thread_begin_operation(thread, operation, open->entry->name, open->entered_ns);
    operation->shape.kind = (uint8_t)call->kind;
    operation->shape.memory = (uint8_t)call->memory;
    operation->shape.flags = call->flags;
    operation->site = site_capture();
    read_parameters(frame);
    if (call->before)
        call->before(frame);
    if (call->stream_at || call->null_stream)
        resolve_stream(frame, open->entry->per_thread);
    place_in_context(frame);
    if (trace_kind(call->kind)->numbered && will_run(operation))
        number_launch(operation);
    thread_publish(thread, &frame->traced);
    open->described = true;
}

static bool is_query(const struct catalogue_entry *entry)
{
    return entry->call && entry->call->flags & GTRACE_FLAG_QUERY;
}

static void enter(struct open_call *open, const struct catalogue_entry *entry,
                  const struct api_call *data)
{
    open->entry = entry;
    open->correlation = data->correlation;
    open->entered_ns = clock_now();
    open->described = open->profiled = false;

    /* A query is described only if it finds the work done, since programs spin on them. */
    struct thread *thread = entry->call && !is_query(entry) ? thread_current() : NULL;
    if (!thread)
        return;
    describe(open, thread, data);
    const struct operation *operation = &open->frame.traced.operation;
    open->profiled = will_run(operation) && open->frame.context;
    if (open->profiled)
        ADAPTERS_CALL(call_enters, operation, open->frame.context);
}

static void record_enqueued(struct call_frame *frame)
{
    struct traced_call *traced = &frame->traced;
    CUresult result =
        mark_operation(traced->stream, &traced->operation, traced->arguments, traced->graph);
    if (result != CUDA_SUCCESS)
        failure_in_own_call(result, frame->context, traced->operation.entered_ns);
}

static void record_synchronization(struct call_frame *frame)
{
    struct operation *operation = &frame->traced.operation;
    if (!(operation->shape.flags & GTRACE_FLAG_QUERY))
        operation->values[0] = (operation->returned_ns - operation->entered_ns) / NS_PER_US;
    if (operation->shape.kind == GTRACE_KIND_SYNC_CONTEXT) {
        mark_context_synchronized(frame->context, operation->entered_ns);
        unrecognised_finished(frame->context, operation->entered_ns);
    } else if (frame->traced.stream) {
        mark_synchronized(frame->traced.stream, operation->entered_ns);
    }
}

static void record(struct call_frame *frame)
{
    struct operation *operation = &frame->traced.operation;
    uint8_t kind = operation->shape.kind;
    /* Waiting for a captured event is how a stream joins a capture. */
    if (kind == GTRACE_KIND_WAIT_EVENT && frame->traced.stream &&
        capture_includes(frame->traced.stream->handle))
        operation->shape.flags |= GTRACE_FLAG_CAPTURED;
    bool captured = operation->shape.flags & GTRACE_FLAG_CAPTURED;
    if (will_run(operation) && kind != GTRACE_KIND_RECORD_EVENT && frame->traced.stream) {
        record_enqueued(frame);
        if (operation->shape.flags & GTRACE_FLAG_BLOCKING)
            mark_synchronized(frame->traced.stream, operation->entered_ns);
        return;
    }
    operation->returned_ns = clock_now();
    if (trace_kind(kind)->can_fault && will_run(operation))
        unrecognised_note(operation->shape.call, frame->context);
    if (trace_kind(kind)->synchronizes)
        record_synchronization(frame);
    if (kind == GTRACE_KIND_ALLOC && !captured)
        allocations_add(operation);
    if (kind == GTRACE_KIND_FREE && !captured)
        allocations_free(operation);
    else if (kind != GTRACE_KIND_CALL)
        journal_append(operation, frame->traced.arguments);
}

static void leave_described(struct open_call *open, const struct api_call *data, CUresult result)
{
    struct call_frame *frame = &open->frame;
    struct operation *operation = &frame->traced.operation;
    frame->data = data;
    frame->parameters = data->parameters;
    frame->succeeded = result == CUDA_SUCCESS;
    if (frame->call->after)
        frame->call->after(frame);
    if (open->profiled)
        ADAPTERS_CALL(call_leaves, operation, open->correlation, frame->succeeded);

    if (frame->succeeded) {
        record(frame);
        query_note_success(operation->entered_ns, operation->returned_ns);
    } else {
        failure_in_traced_call(result, frame, launch_count);
        operation->returned_ns = clock_now();
    }
    thread_finish(frame->thread, operation);
}

static void leave(struct open_call *open, const struct api_call *data, CUresult result)
{
    const struct catalogue_entry *entry = open->entry;
    struct thread *thread = is_query(entry) && result == CUDA_SUCCESS ? thread_current() : NULL;
    if (thread)
        describe(open, thread, data);
    if (open->described) {
        leave_described(open, data, result);
    } else if (result == CUDA_SUCCESS || result == CUDA_ERROR_NOT_READY) {
        query_note_success(open->entered_ns, clock_now());
        if (entry->treatment != CALL_PLAIN && !is_query(entry))
            unrecognised_note(entry->name, context_find(data->context));
    } else {
        failure_in_call(result, entry->name, data->context, open->entered_ns, launch_count);
    }
    open->entry = NULL;
}

void dispatch_enter(uint32_t callback_id, const struct api_call *data)
{
    const struct catalogue_entry *entry = catalogue_find(callback_id);
    if (entry->treatment > CALL_GETTER && !open_call.entry)
        enter(&open_call, entry, data);
}

void dispatch_leave(uint32_t callback_id, const struct api_call *data)
{
    const struct catalogue_entry *entry = catalogue_find(callback_id);
    struct open_call *open = &open_call;
    CUresult result = data->result;
    if (open->entry == entry && open->correlation == data->correlation)
        leave(open, data, result);
    else if (entry->treatment == CALL_GETTER && failure_is_sticky(result) && !open->entry)
        failure_in_call(result, entry->name, data->context, clock_now(), launch_count);
    else if (result == CUDA_SUCCESS && entry->call && trace_kind(entry->call->kind)->can_fault)
        unrecognised_note(entry->name, context_find(data->context));
}

struct site *dispatch_node_created(void)
{
    if (!open_call.entry || !open_call.described)
        return site_capture();
    /* With markers off, this is the only sign of a capture. */
    struct operation *operation = &open_call.frame.traced.operation;
    if (settings.markers == GTRACE_MARKERS_OFF && operation->shape.kind != GTRACE_KIND_GRAPH_LAUNCH)
        operation->shape.flags |= GTRACE_FLAG_CAPTURED;
    return site_retain(operation->site);
}
