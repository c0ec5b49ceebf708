/*
 * The least that any tracer of this kind must do, as a library for CUDA_INJECTION64_PATH: CUPTI's
 * callbacks, an event behind each launch, and a thread that asks about the latest every
 * millisecond. It records nothing. FLOOR_CUPTI is the path of libcupti.
 */
// nvcc: -O2 -shared -Xcompiler -fPIC -cudart none
#include <atomic>
#include <chrono>
#include <cstdlib>
#include <cupti.h>
#include <dlfcn.h>
#include <mutex>
#include <thread>

static CUevent events[256];
static std::atomic<unsigned> marks;
static std::atomic<int> captures;

static CUevent event_of(unsigned mark)
{
    return events[mark % std::size(events)];
}

static void watch()
{
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    cuThreadExchangeStreamCaptureMode(&mode);
    while (cuEventQuery(event_of(marks - 1)) != CUDA_ERROR_DEINITIALIZED)
        std::this_thread::sleep_for(std::chrono::milliseconds(1));
}

static void mark(CUstream stream)
{
    static std::once_flag started;
    if (captures)
        return;
    std::call_once(started, [] {
        for (CUevent &event : events)
            cuEventCreate(&event, CU_EVENT_DISABLE_TIMING);
        std::thread(watch).detach();
    });
    if (cuEventRecord(event_of(marks++), stream) != CUDA_SUCCESS)
        abort();
}

static void CUPTIAPI callback(void *, CUpti_CallbackDomain, CUpti_CallbackId id, const void *data)
{
    auto call = static_cast<const CUpti_CallbackData *>(data);
    const void *given = call->functionParams;
    if (call->callbackSite != CUPTI_API_EXIT)
        return;
    if (id == CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel)
        mark(static_cast<const cuLaunchKernel_params *>(given)->hStream);
    else if (id == CUPTI_DRIVER_TRACE_CBID_cuLaunchKernelEx)
        mark(static_cast<const cuLaunchKernelEx_params *>(given)->config->hStream);
    else if (id == CUPTI_DRIVER_TRACE_CBID_cuGraphLaunch)
        mark(static_cast<const cuGraphLaunch_params *>(given)->hStream);
    else
        captures += id == CUPTI_DRIVER_TRACE_CBID_cuStreamEndCapture ? -1 : 1;
}

extern "C" int InitializeInjection()
{
    void *cupti = dlopen(getenv("FLOOR_CUPTI"), RTLD_NOW);
    auto subscribe = reinterpret_cast<decltype(cuptiSubscribe) *>(dlsym(cupti, "cuptiSubscribe"));
    auto enable =
        reinterpret_cast<decltype(cuptiEnableCallback) *>(dlsym(cupti, "cuptiEnableCallback"));
    CUpti_SubscriberHandle subscriber;
    if (!cupti || subscribe(&subscriber, callback, nullptr) != CUPTI_SUCCESS)
        abort();
    for (CUpti_CallbackId id :
         {CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel, CUPTI_DRIVER_TRACE_CBID_cuLaunchKernelEx,
          CUPTI_DRIVER_TRACE_CBID_cuGraphLaunch, CUPTI_DRIVER_TRACE_CBID_cuStreamBeginCapture_v2,
          CUPTI_DRIVER_TRACE_CBID_cuStreamEndCapture})
        enable(1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API, id);
    return 1;
}
