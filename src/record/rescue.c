/*
 * The library's side of gtrace.rescue(). Waiting for the GPU and reading its memory may block, so
 * the Python module calls them on threads that it can give up on. The answers are keywords, and the
 * module has the sentences.
 */
#include "analyze/blame/blame.h"
#include "analyze/blame/doubts.h"
#include "kmd/kmd.h"
#include "record/calls/capture.h"
#include "record/calls/failure.h"
#include "record/cuda/driver.h"
#include "record/host/own_thread.h"
#include "record/host/settings.h"
#include "record/incident/requests.h"
#include "record/main.h"
#include "record/state/allocations.h"
#include "record/state/thread.h"
#include "record/writer/output.h"
#include "report/words/names.h"
#include "trace/lookup.h"
#include "trace/reader.h"

#include <string.h>
#include <sys/param.h>

enum {
    SMALLEST_PAGE = 4096
};

/* The address is 0 for a doubt about all memory. `work` names what gave rise to it. */
typedef void doubt_callback(const char *kind, uint64_t address, const char *work);

__attribute__((visibility("default"))) bool gtrace_list_doubts(doubt_callback *note);
__attribute__((visibility("default"))) const char *gtrace_finish_work(CUcontext current);
__attribute__((visibility("default"))) const char *gtrace_read(uint64_t address, char *out,
                                                               size_t size);

static bool has_fault(void)
{
    return request_was_made(REQUEST_FAULT);
}

/* A synchronisation or a blocking copy would break it. */
static bool is_capturing(void)
{
    for (const struct thread *thread = thread_list(); thread; thread = thread->next) {
        struct signature *origin = capture_origin(thread->tid, false);
        if (origin) {
            signature_release(origin);
            return true;
        }
    }
    return false;
}

/* True if nothing runs in the context any more, which a fault brings about too. */
static bool synchronize(CUcontext handle, const struct context *context)
{
    __typeof__(cuCtxSynchronize) *call = driver_cuda_symbol("cuCtxSynchronize");
    USE_CONTEXT(handle);
    CUresult result = call ? call() : CUDA_ERROR_NOT_FOUND;
    if (context)
        failure_in_own_call(result, context);
    return result == CUDA_SUCCESS || failure_is_sticky(result);
}

/* Waits for all queued work. NULL, or why some may be left. */
const char *gtrace_finish_work(CUcontext current)
{
    UNTRACED();
    if (!tracing_is_active) {
        if (current)
            synchronize(current, NULL);
        return "stopped";
    }
    if (is_capturing())
        return has_fault() ? NULL : "capturing";
    bool is_idle = true;
    HOLD_FOR_READING(&context_lifetime);
    for (const struct context *context = context_list(); context; context = context->next)
        is_idle &= context->ended || synchronize(context->handle, context);
    return is_idle || has_fault() ? NULL : "unfinished";
}

static bool copy_by_driver(uint32_t context_number, uint64_t address, char *out, size_t size)
{
    __typeof__(cuMemcpyDtoH_v2) *copy = driver_cuda_symbol("cuMemcpyDtoH_v2");
    if (!copy || has_fault() || is_capturing())
        return false;
    UNTRACED();
    HOLD_FOR_READING(&context_lifetime);
    const struct context *context = context_list();
    while (context && (context->ended || (context_number && context->number != context_number)))
        context = context->next;
    if (!context)
        return false;
    USE_CONTEXT(context->handle);
    CUresult result = copy(out, address, size);
    failure_in_own_call(result, context);
    return result == CUDA_SUCCESS;
}

static const char *read_allocation(const struct trace_signature *made_by, uint64_t address,
                                   char *out, size_t size)
{
    if (memory_is_pinned(made_by->memory)) {
        memcpy(out, (const void *)(uintptr_t)address, size);
        return NULL;
    }
    if (copy_by_driver(made_by->context, address, out, size))
        return NULL;
    if (made_by->memory == GTRACE_MEMORY_MANAGED)
        return "managed";
    return made_by->memory == GTRACE_MEMORY_IPC ? "foreign" : "refused";
}

/* Only what is known to be allocated is touched: a copy from elsewhere could end the context. */
static const char *read_without_kmd(uint64_t address, char *out, size_t size)
{
    CLEANUP(exporter_deinit) struct exporter exporter = {0};
    struct trace_checkpoint live = {0};
    allocations_export_live(&exporter, &live, &exporter.arena);
    for (size_t done = 0, piece; done < size; done += piece) {
        const struct trace_signature *made_by = NULL;
        piece = 0;
        array_for_each(allocation, &live.allocations) {
            uint64_t offset = address + done - allocation->address;
            const struct trace_signature *call =
                trace_signature(&exporter.dictionary, allocation->signature);
            if (offset < allocation->size && call->memory &&
                call->memory != GTRACE_MEMORY_RESERVED && call->memory != GTRACE_MEMORY_PHYSICAL) {
                made_by = call;
                piece = MIN(size - done, allocation->size - offset);
            }
        }
        const char *trouble =
            made_by ? read_allocation(made_by, address + done, out + done, piece) : "unallocated";
        if (trouble)
            return trouble;
    }
    return NULL;
}

/* NULL if all of it was read, or else why not. */
const char *gtrace_read(uint64_t address, char *out, size_t size)
{
    /* New pages would otherwise be faulted in while the kernel module holds its lock. */
    for (size_t i = 0; i < size; i += SMALLEST_PAGE)
        ((volatile char *)out)[i] = 0;
    if (kmd_read(address, out, size))
        return NULL;
    return tracing_is_active ? read_without_kmd(address, out, size) : "stopped";
}

/* After a fault: why some memory may not hold what the program put there. False if unknown. */
bool gtrace_list_doubts(doubt_callback *note)
{
    static const char *const keywords[] = {
        [DOUBT_WRITTEN] = "written",     [DOUBT_UNFINISHED] = "unfinished",
        [DOUBT_OPTIMIZER] = "optimizer", [DOUBT_STRAY] = "stray",
        [DOUBT_HARDWARE] = "hardware",
    };
    library_flush();
    const char *path = output_path();
    struct trace_refusal refusal;
    CLEANUP(trace_reader_cleanup)
    struct trace_reader *reader = path ? trace_reader_open(path, &refusal) : NULL;
    const struct trace_incident *incident = reader ? trace_reader_incident(reader) : NULL;
    if (!incident || incident->kind != GTRACE_INCIDENT_FAULT)
        return false;
    CLEANUP(arena_deinit) struct arena arena = {0};
    struct blame blame;
    doubt_list doubts = {0};
    blame_incident(&blame, incident, settings.markers, &arena);
    bool are_all = doubts_find(&doubts, &blame, &arena);
    array_for_each(doubt, &doubts) {
        const struct work *work = &doubt->work;
        note(keywords[doubt->kind], doubt->address,
             work->index ? work_name(work->index->dictionary, work->signature, work->values, &arena)
                         : "");
    }
    return are_all && !arena.failed;
}
