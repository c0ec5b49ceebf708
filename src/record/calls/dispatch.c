#include "record/calls/dispatch.h"

#include "record/calls/capture.h"
#include "record/calls/catalogue.h"
#include "record/calls/failure.h"
#include "record/cuda/driver.h"
#include "record/host/mode.h"
#include "record/host/observer.h"
#include "record/host/settings.h"
#include "record/nan/watch.h"
#include "record/progress/mark.h"
#include "record/progress/sampler.h"
#include "record/stack/capture.h"
#include "record/stack/raw_key.h"
#include "record/stack/safe_read.h"
#include "record/state/allocations.h"
#include "record/state/graph/version.h"
#include "record/state/history.h"
#include "record/state/nans.h"
#include "record/state/unrecognised.h"
#include "support/clock.h"
#include "trace/lookup.h"

#include <stdlib.h>
#include <string.h>

enum {
    WHOLE_UPLOAD_BYTES = 4096,
    UPLOAD_HEAD_BYTES = 256,
};

static alignas(CACHE_LINE) atomic_uint_fast64_t launch_count;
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

static void read_parameters(struct call_frame *frame, const struct call *call)
{
    for (size_t i = 0; i < COUNT_OF(frame->values); i++)
        frame->values[i] =
            i < COUNT_OF(call->value_at) ? read_word(frame->parameters, call->value_at[i]) : 0;
    if (call->height_at)
        frame->memory.bytes *= read_word(frame->parameters, call->height_at);
    if (call->element_bytes)
        frame->memory.bytes *= call->element_bytes;
    frame->stream_handle = (CUstream)(uintptr_t)read_word(frame->parameters, call->stream_at);
}

COLD static void run_slow_hook(void (*hook)(struct call_frame *), struct call_frame *frame)
{
    NO_CANCELLATION();
    hook(frame);
}

/* The hooks of calls that enqueue work only read parameters and tables. */
static void run_hook(void (*hook)(struct call_frame *), struct call_frame *frame)
{
    if (hook && frame->entry->enqueues)
        hook(frame);
    else if (hook)
        run_slow_hook(hook, frame);
}

/* A capturing stream is not looked up, because some questions about it would end the capture. */
static void resolve_stream(struct thread *thread, struct call_frame *frame)
{
    if (!frame->stream_handle)
        frame->stream_handle = frame->entry->per_thread ? CU_STREAM_PER_THREAD : CU_STREAM_LEGACY;
    CUstream handle = frame->stream_handle;
    if (capture_includes(handle)) {
        frame->shape.flags |= GTRACE_FLAG_CAPTURED;
        return;
    }
    CUcontext context = frame->data->context;
    if (UNLIKELY(!context))
        ASK_DRIVER(cuStreamGetCtx, handle, &context);
    struct stream *stream = frame->stream = thread_stream(thread, context, handle);
    if (stream) {
        frame->context = stream->context;
        frame->shape.stream = stream->number;
        frame->shape.stream_flags = stream->flags;
    }
}

static bool will_run(const struct call_frame *frame)
{
    return frame->entry->enqueues && !(frame->shape.flags & GTRACE_FLAG_CAPTURED);
}

static void describe(struct thread *thread, const struct api_call *data)
{
    struct call_frame *frame = &thread->call;
    const struct call *call = frame->entry->call;
    frame->data = data;
    frame->parameters = data->parameters;
    frame->function = NULL;
    frame->stream = NULL;
    frame->graph = NULL;
    frame->context = call->spares_context ? NULL : thread_context(thread, data->context);
    thread_begin_shape(thread, &frame->shape, frame->entry->name, frame->entered_ns);
    frame->shape.kind = (uint8_t)call->kind;
    frame->shape.memory = (uint8_t)call->memory;
    frame->shape.flags = call->flags | (call->is_linear ? GTRACE_FLAG_LINEAR : 0);
    read_parameters(frame, call);
    run_hook(call->before, frame);
    if (call->stream_at || call->null_stream)
        resolve_stream(thread, frame);
    if (frame->context) {
        frame->shape.context = frame->context->number;
        frame->shape.device = frame->context->device;
    }
    if (frame->entry->is_numbered && will_run(frame)) {
        frame->launch.number =
            atomic_fetch_add_explicit(&launch_count, 1, memory_order_relaxed) + 1;
        frame->shape.flags |= launches_block ? GTRACE_FLAG_BLOCKING : 0;
    }
    frame->flags_at_entry = frame->shape.flags;
}

static uint64_t cache_key(const struct call_frame *frame, uint64_t stacks)
{
    uint64_t words[sizeof(frame->shape) / sizeof(uint64_t)];
    memcpy(words, &frame->shape, sizeof(words));
    uint64_t even = raw_key_add(kernel_epoch, stacks),
             odd = raw_key_add(0, (uintptr_t)frame->function);
#pragma GCC unroll 8
    for (size_t i = 0; i < COUNT_OF(words); i += 2) {
        even = raw_key_add(even, words[i]);
        odd = raw_key_add(odd, words[i + 1]);
    }
    return hash_mix(hash_mix(0, even), odd);
}

/* Sets the record's signature and novelty, and whether the reference is its own. */
COLD static void make_signature(struct thread_locals *self, uint64_t key, struct operation *record)
{
    NO_CANCELLATION();
    struct thread *thread = self->thread;
    const struct call_frame *frame = &thread->call;
    struct site *site = frame->entry->is_query ? NULL : stacks_site(self);
    struct kernel *kernel = frame->shape.kind == GTRACE_KIND_LAUNCH
                                ? kernel_for_function(frame->function, frame->data->symbol)
                                : NULL;
    record->signature = signature_create(&frame->shape, site, kernel);
    nans_look_for_scaler(record->signature);
    record->holds_signature =
        !signature_cache_add(&thread->signatures, &thread->ring, key, record->signature);
    if (kernel && will_run(frame))
        record->novelty =
            (uint8_t)kernel_note_launch(kernel, frame->shape.grid, frame->shape.block);
    kernel_release(kernel);
    site_release(site);
}

static bool is_unrecorded(const struct thread *thread)
{
    return thread->call.record == &thread->unrecorded;
}

/* Work can start before its call returns, so the call is published for incidents to see. */
static void publish(struct thread *thread, struct operation *record)
{
    thread->call.record = record;
    ring_publish(&thread->ring, record);
    /* Pairs with any reader's load. */
    atomic_store_explicit(&thread->latest, record, memory_order_release);
}

COLD static void go_unrecorded(struct thread *thread, const struct operation *call)
{
    thread->unrecorded = *call;
    thread->call.record = &thread->unrecorded;
    if (will_run(&thread->call))
        unrecognised_note(UNRECORDED_CALL, thread->call.context);
}

/* A small upload can be made again after a fault. The start of a larger one shows if it changed. */
static size_t upload_bytes_kept(const struct call_frame *frame)
{
    if (!frame->entry->call->uploads || !settings.postmortem || !will_run(frame))
        return 0;
    return frame->memory.bytes <= WHOLE_UPLOAD_BYTES ? frame->memory.bytes : UPLOAD_HEAD_BYTES;
}

HOT static void begin_record(struct thread_locals *self, const struct api_call *data)
{
    struct thread *thread = self->thread;
    const struct call_frame *frame = &thread->call;
    describe(thread, data);
    /* Programs spin on queries, and nobody asks where one came from. */
    uint64_t hint = (uintptr_t)frame->function ^ (uintptr_t)frame->entry;
    uint64_t key = cache_key(frame, frame->entry->is_query ? 0 : stacks_identify(self, hint));

    struct operation call = {.signature = signature_cache_find(&thread->signatures, key),
                             .entered_ns = frame->entered_ns,
                             .state = OPERATION_IN_FLIGHT};
    memcpy(call.values, frame->values, sizeof(call.values));
    if (UNLIKELY(!call.signature))
        make_signature(self, key, &call);
    const struct kernel *kernel = call.signature->kernel;
    size_t argument_bytes = kernel ? kernel->argument_bytes : upload_bytes_kept(frame);
    struct operation *record = ring_reserve(&thread->ring, argument_bytes);
    if (UNLIKELY(!record)) {
        go_unrecorded(thread, &call);
        return;
    }
    *record = call;
    uint8_t *arguments = operation_arguments(record);
    if (kernel
            ? kernel_pack_arguments(kernel, frame->kernel_parameters, frame->kernel_extra,
                                    arguments)
            : argument_bytes && safe_copy_pinned(frame->memory.source, arguments, argument_bytes))
        record->argument_bytes = (uint16_t)argument_bytes;
    publish(thread, record);
}

COLD static void tell_observer_of_entry(const struct call_frame *frame)
{
    NO_CANCELLATION();
    OBSERVER_CALL(call_enters, frame->record, frame->context);
}

COLD static void tell_observer_of_exit(const struct call_frame *frame)
{
    NO_CANCELLATION();
    OBSERVER_CALL(call_leaves, frame->record, frame->correlation, frame->succeeded);
}

HOT void dispatch_enter(struct thread_locals *self, uint32_t callback_id,
                        const struct api_call *data)
{
    const struct catalogue_entry *entry = catalogue_find(callback_id);
    struct thread *thread = entry->treatment > CALL_GETTER ? thread_current(self) : NULL;
    /* Calls that the driver makes inside another are passed over. */
    if (!thread || thread->call.entry)
        return;
    struct call_frame *frame = &thread->call;
    frame->entry = entry;
    frame->correlation = data->correlation;
    frame->entered_ns = clock_now();
    frame->observed = false;
    /* A query is recorded only if it finds the work done. */
    if (!entry->call || entry->is_query)
        return;
    begin_record(self, data);
    if (UNLIKELY(settings.watch_nans))
        watch_before(frame);
    frame->observed = observer.call_enters && will_run(frame) && frame->context;
    if (UNLIKELY(frame->observed))
        tell_observer_of_entry(frame);
}

static void end_record(struct thread *thread, enum operation_state state)
{
    struct operation *record = thread->call.record;
    operation_end(record, state);
    if (UNLIKELY(is_unrecorded(thread))) {
        if (state == OPERATION_RETURNED)
            history_lose_call(record->signature);
        if (record->holds_signature)
            signature_release(record->signature);
    }
}

/* Others may be reading the record, so what the call's exit changed goes into a new one. */
COLD static void amend_record(struct thread *thread)
{
    const struct call_frame *frame = &thread->call;
    struct operation *old = frame->record;
    struct operation call = *old;
    call.signature = signature_reshape(old->signature, &frame->shape);
    call.holds_signature = true;
    call.argument_bytes = 0;
    memcpy(call.values, frame->values, sizeof(call.values));
    struct operation *record = ring_reserve(&thread->ring, old->argument_bytes);
    if (record) {
        *record = call;
        record->argument_bytes = old->argument_bytes;
        memcpy(operation_arguments(record), operation_arguments(old), old->argument_bytes);
        ring_publish(&thread->ring, record);
        thread->latest = record;
    }
    old->returned_ns = clock_now();
    end_record(thread, OPERATION_VOID);
    if (record)
        thread->call.record = record;
    else
        go_unrecorded(thread, &call);
}

/* The driver accepts these and enqueues nothing, so they order nothing either. */
static bool is_empty_work(const struct call_frame *frame)
{
    uint8_t kind = frame->shape.kind;
    if (kind == GTRACE_KIND_GRAPH_LAUNCH)
        return frame->graph && !graph_layout_has_work(frame->graph->layout);
    return (kind == GTRACE_KIND_COPY || kind == GTRACE_KIND_MEMSET) && !frame->memory.bytes &&
           !frame->entry->call->lacks_size;
}

/* A mark must order no streams that its call leaves unordered, or a healthy program may deadlock.
 */
static bool gets_mark(const struct thread *thread)
{
    const struct call_frame *frame = &thread->call;
    if (!will_run(frame) || !frame->stream || is_unrecorded(thread))
        return false;
    if (frame->shape.kind == GTRACE_KIND_LAUNCH)
        return true;
    if (frame->shape.kind == GTRACE_KIND_WAIT_EVENT)
        return mark_suits_wait(frame->stream, (CUevent)(uintptr_t)frame->event_handle);
    return frame->shape.kind != GTRACE_KIND_RECORD_EVENT && !is_empty_work(frame);
}

static void record_enqueued(struct thread *thread)
{
    struct call_frame *frame = &thread->call;
    CUresult result = mark_operation(frame->stream, frame->record, frame->graph);
    frame->graph = NULL;
    end_record(thread, OPERATION_RETURNED);
    if (UNLIKELY(frame->shape.kind == GTRACE_KIND_COPY) &&
        frame->record->returned_ns - frame->entered_ns >= TRACE_BLOCKED_NS)
        sampler_charge_call(frame->stream, frame->record);
    if (UNLIKELY(result != CUDA_SUCCESS))
        failure_in_own_call(result, frame->context);
    if (frame->shape.flags & GTRACE_FLAG_BLOCKING)
        mark_synchronized(frame->stream, frame->entered_ns);
}

static void record_other(struct thread *thread)
{
    struct call_frame *frame = &thread->call;
    struct operation *record = frame->record;
    uint8_t kind = frame->shape.kind;
    bool captured = frame->shape.flags & GTRACE_FLAG_CAPTURED;
    record->returned_ns = clock_now();
    if (will_run(frame) && is_unrecorded(thread))
        unrecognised_note(UNRECORDED_CALL, frame->context);
    else if (will_run(frame) && trace_kind(kind)->can_fault && !is_empty_work(frame))
        unrecognised_note(frame->shape.call, frame->context);
    if (frame->stream && !trace_kind(kind)->synchronizes)
        mark_left_out(frame->stream);
    if (kind == GTRACE_KIND_SYNC_CONTEXT) {
        mark_context_synchronized(frame->context, frame->entered_ns);
        unrecognised_finished(frame->context, frame->entered_ns);
    } else if (kind == GTRACE_KIND_SYNC_STREAM && frame->stream) {
        mark_synchronized(frame->stream, frame->entered_ns);
    }
    if (kind == GTRACE_KIND_LAUNCH && captured)
        frame->captured_launch_ns = frame->entered_ns;
    if (kind == GTRACE_KIND_ALLOC && !captured)
        allocations_add(record);
    /* A free is recorded with what it freed, which may be several ranges. */
    bool frees = kind == GTRACE_KIND_FREE && !captured;
    if (frees)
        allocations_free(&thread->ring, record);
    end_record(thread, frees || kind == GTRACE_KIND_CALL ? OPERATION_VOID : OPERATION_RETURNED);
}

static bool exit_changed_call(struct call_frame *frame)
{
    uint8_t kind = frame->shape.kind;
    /* Waiting for a captured event is how a stream joins a capture. */
    if (kind == GTRACE_KIND_WAIT_EVENT && frame->stream && capture_includes(frame->stream->handle))
        frame->shape.flags |= GTRACE_FLAG_CAPTURED;
    if (!frame->entry->enqueues && !frame->entry->is_query && trace_kind(kind)->synchronizes)
        frame->sync.blocked_us = (clock_now() - frame->entered_ns) / NS_PER_US;
    uint64_t changed = frame->shape.flags ^ frame->flags_at_entry;
    for (size_t i = 0; i < COUNT_OF(frame->values); i++)
        changed |= frame->values[i] ^ frame->record->values[i];
    return changed && kind != GTRACE_KIND_CALL;
}

static void leave_traced(struct thread *thread, const struct api_call *data)
{
    struct call_frame *frame = &thread->call;
    frame->data = data;
    frame->parameters = data->parameters;
    frame->succeeded = data->result == CUDA_SUCCESS;
    run_hook(frame->entry->call->after, frame);
    if (UNLIKELY(frame->observed))
        tell_observer_of_exit(frame);

    if (UNLIKELY(!frame->succeeded)) {
        failure_in_traced_call(data->result, thread, launch_count);
        frame->record->returned_ns = clock_now();
        end_record(thread, OPERATION_VOID);
    } else {
        if (exit_changed_call(frame))
            amend_record(thread);
        if (UNLIKELY(settings.watch_nans))
            watch_after(frame);
        if (gets_mark(thread))
            record_enqueued(thread);
        else
            record_other(thread);
    }
    if (frame->graph)
        graph_version_release(frame->graph);
    frame->record = NULL;
}

static void leave(struct thread_locals *self, const struct api_call *data)
{
    struct call_frame *frame = &self->thread->call;
    const struct catalogue_entry *entry = frame->entry;
    if (entry->is_query && data->result == CUDA_SUCCESS)
        begin_record(self, data);
    if (frame->record) {
        leave_traced(self->thread, data);
    } else if (data->result == CUDA_SUCCESS || data->result == CUDA_ERROR_NOT_READY) {
        if (entry->treatment == CALL_UNRECOGNISED)
            unrecognised_note(entry->name, context_find(data->context));
    } else {
        failure_in_call(data->result, entry->name, data->context, frame->entered_ns, launch_count);
    }
    frame->entry = NULL;
    if (UNLIKELY(data->result != CUDA_SUCCESS))
        failure_save();
}

HOT void dispatch_leave(struct thread_locals *self, uint32_t callback_id,
                        const struct api_call *data)
{
    const struct catalogue_entry *entry = catalogue_find(callback_id);
    const struct catalogue_entry *open = self->thread ? self->thread->call.entry : NULL;
    if (open == entry && self->thread->call.correlation == data->correlation)
        leave(self, data);
    else if (entry->treatment == CALL_GETTER && !open && failure_is_sticky(data->result))
        failure_in_call(data->result, entry->name, data->context, clock_now(), launch_count);
    else if (data->result == CUDA_SUCCESS && entry->call &&
             trace_kind(entry->call->kind)->can_fault)
        unrecognised_note(entry->name, context_find(data->context));
}

struct site *dispatch_node_created(void)
{
    struct call_frame *frame = this_thread.thread ? &this_thread.thread->call : NULL;
    if (!frame || !frame->record)
        return site_capture();
    /* Where the driver is not asked, this is the only sign of a capture. */
    if (!mode_asks_driver() && frame->shape.kind != GTRACE_KIND_GRAPH_LAUNCH)
        frame->shape.flags |= GTRACE_FLAG_CAPTURED;
    return site_retain(frame->record->signature->site);
}
