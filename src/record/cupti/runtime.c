#include "record/cupti/runtime.h"

#include "record/calls/failure.h"
#include "record/calls/images.h"
#include "record/calls/lifecycle.h"
#include "record/cuda/driver.h"
#include "record/host/settings.h"
#include "record/progress/watcher.h"
#include "record/state/forks.h"
#include "record/state/thread.h"
#include "support/clock.h"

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
        if (!context)
            ASK_DRIVER(cuCtxGetCurrent, &context);
        lifecycle_prepare_end(context);
    } else if (parked) {
        watcher_unpark();
    }
    parked = data->callbackSite == CUPTI_API_ENTER;
}

/* The runtime fails such a launch by itself, once the driver has refused the kernel's code. */
static void launch(const CUpti_CallbackData *data)
{
    int result = data->callbackSite == CUPTI_API_EXIT ? *(const int *)data->functionReturnValue : 0;
    if (!image_is_missing(result))
        return;
    failure_in_call((CUresult)result, TRACE_RUNTIME_LAUNCH_CALL, data->context, clock_now(), 0);
    failure_save();
}

static void (*const handlers[])(const CUpti_CallbackData *data) = {
    [CUPTI_RUNTIME_TRACE_CBID_cudaSetDevice_v3020] = set_device,
    [CUPTI_RUNTIME_TRACE_CBID_cudaDeviceReset_v3020] = reset_device,
    [CUPTI_RUNTIME_TRACE_CBID_cudaLaunchKernel_v7000] = launch,
    [CUPTI_RUNTIME_TRACE_CBID_cudaLaunchKernel_ptsz_v7000] = launch,
    [CUPTI_RUNTIME_TRACE_CBID_cudaLaunchKernelExC_v11060] = launch,
    [CUPTI_RUNTIME_TRACE_CBID_cudaLaunchKernelExC_ptsz_v11060] = launch,
    [CUPTI_RUNTIME_TRACE_CBID_cudaLaunchCooperativeKernel_v9000] = launch,
    [CUPTI_RUNTIME_TRACE_CBID_cudaLaunchCooperativeKernel_ptsz_v9000] = launch,
};

static bool has_handler(uint32_t callback_id)
{
    return callback_id < COUNT_OF(handlers) && handlers[callback_id];
}

static bool describes_error(uint32_t callback_id)
{
    return callback_id == CUPTI_RUNTIME_TRACE_CBID_cudaGetErrorString_v3020 ||
           callback_id == CUPTI_RUNTIME_TRACE_CBID_cudaGetErrorName_v6050;
}

bool runtime_is_launch(uint32_t callback_id)
{
    return has_handler(callback_id) && handlers[callback_id] == launch;
}

bool runtime_wants(uint32_t callback_id)
{
    return (has_handler(callback_id) && !runtime_is_launch(callback_id)) ||
           describes_error(callback_id);
}

void runtime_dispatch(uint32_t callback_id, const CUpti_CallbackData *data)
{
    if (has_handler(callback_id))
        handlers[callback_id](data);
}

/*
 * In a forked child no driver call has a callback, and turning more of the runtime's on would need
 * CUPTI's locks. But a program that notices the error asks for its name.
 */
void runtime_dispatch_untraced(uint32_t callback_id, const CUpti_CallbackData *data)
{
    const int *error = NULL;
    if (describes_error(callback_id))
        error = data->functionParams;
    else if (data->callbackSite == CUPTI_API_EXIT)
        error = data->functionReturnValue;
    if (error && *error == CUDA_ERROR_NOT_INITIALIZED)
        forks_note_cuda_error();
}
