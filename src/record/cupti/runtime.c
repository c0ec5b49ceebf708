#include "record/cupti/runtime.h"

#include "record/calls/lifecycle.h"
#include "record/cuda/driver.h"
#include "record/host/settings.h"
#include "record/progress/watcher.h"
#include "record/state/thread.h"

/* The runtime makes a context current in the same way whether or not the thread chose it. */
static void set_device(const CUpti_CallbackData *data)
{
    struct thread *thread =
        data->callbackSite == CUPTI_API_ENTER ? thread_current(&this_thread) : NULL;
    if (thread)
        thread->chose_device = true;
}

/* CUDA 13 resets through a private entry point of the driver, which has no callback. */
static void reset_device(const CUpti_CallbackData *data)
{
    static __thread bool parked;
    if (data->callbackSite == CUPTI_API_ENTER) {
        CUcontext context = data->context;
        if (!context && settings.markers != GTRACE_MARKERS_OFF)
            DRIVER(cuCtxGetCurrent, &context);
        lifecycle_prepare_end(context);
    } else if (parked) {
        watcher_unpark();
    }
    parked = data->callbackSite == CUPTI_API_ENTER;
}

static void (*const handlers[])(const CUpti_CallbackData *data) = {
    [CUPTI_RUNTIME_TRACE_CBID_cudaSetDevice_v3020] = set_device,
    [CUPTI_RUNTIME_TRACE_CBID_cudaDeviceReset_v3020] = reset_device,
};

bool runtime_wants(uint32_t callback_id)
{
    return callback_id < COUNT_OF(handlers) && handlers[callback_id];
}

void runtime_dispatch(uint32_t callback_id, const CUpti_CallbackData *data)
{
    if (runtime_wants(callback_id))
        handlers[callback_id](data);
}
