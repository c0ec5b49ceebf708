#include "record/calls/capture.h"

#include "record/cuda/driver.h"
#include "record/host/adapter.h"
#include "record/host/settings.h"

#include <stdatomic.h>

static atomic_int open_captures, open_graphics_captures;

void capture_note(bool begins)
{
    open_captures += begins ? 1 : -1;
    ADAPTERS_CALL(capture_changed, begins);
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
    if (!possible || settings.markers == GTRACE_MARKERS_OFF)
        return false;
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    CUresult result = DRIVER(cuStreamIsCapturing, stream, &status);
    return result == CUDA_ERROR_STREAM_CAPTURE_IMPLICIT || status != CU_STREAM_CAPTURE_STATUS_NONE;
}
