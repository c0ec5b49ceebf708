#include "record/calls/capture.h"

#include "record/cuda/driver.h"
#include "record/host/adapter.h"
#include "record/host/locks.h"
#include "record/host/observer.h"
#include "record/host/settings.h"

#include <stdatomic.h>

enum {
    MAX_ORIGINS = 16
};

static atomic_int open_captures, open_graphics_captures;

/* The latest captures, in a ring. */
static struct mutex lock = MUTEX_INIT(RANK_CAPTURES);
static struct capture_start {
    CUstream stream;
    struct signature *call;
    bool open;
} origins[MAX_ORIGINS];
static size_t origin_count;

void capture_set_origin(CUstream stream, struct signature *call)
{
    HOLD(&lock);
    for (size_t i = 0; i < MAX_ORIGINS; i++)
        origins[i].open &= origins[i].stream != stream;
    if (!call)
        return;
    struct capture_start *oldest = &origins[origin_count++ % MAX_ORIGINS];
    signature_release(oldest->call);
    *oldest = (struct capture_start){stream, signature_retain(call), true};
}

struct signature *capture_origin(uint32_t tid, bool ending)
{
    HOLD(&lock);
    struct signature *other = NULL;
    for (size_t age = 1; age <= MAX_ORIGINS && age <= origin_count; age++) {
        const struct capture_start *origin = &origins[(origin_count - age) % MAX_ORIGINS];
        if ((origin->open || ending) && origin->call->shape.tid == tid)
            return signature_retain(origin->call);
        if (origin->open)
            other = origin->call;
    }
    return other && open_captures == 1 ? signature_retain(other) : NULL;
}

void capture_note(bool begins)
{
    open_captures += begins ? 1 : -1;
    ADAPTERS_CALL(capture_changed, begins);
    OBSERVER_CALL(capture_changed, begins);
}

void capture_note_graphics(bool begins)
{
    open_graphics_captures += begins ? 1 : -1;
}

HOT bool capture_includes(CUstream stream)
{
    if (atomic_load_explicit(&open_graphics_captures, memory_order_relaxed))
        return true;
    /* A driver that is newer than libcupti may begin a capture in a call that has no callback. */
    bool possible = atomic_load_explicit(&open_captures, memory_order_relaxed) || driver.is_newer;
    if (!possible)
        return false;
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    CUresult result = ASK_DRIVER(cuStreamIsCapturing, stream, &status);
    return result == CUDA_ERROR_STREAM_CAPTURE_IMPLICIT || status != CU_STREAM_CAPTURE_STATUS_NONE;
}
