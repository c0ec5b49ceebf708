#include "call.h"

#include "../host/heap.h"
#include "capture.h"
#include "context.h"
#include "kmd.h"

#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

enum driver_state {
    DRIVER_UNINITIALIZED,
    DRIVER_READY,
    DRIVER_FORKED,
    DRIVER_SHUT_DOWN,
};

struct fake_settings fake_settings;
struct fake_counts fake_counts;
__thread struct call *this_call;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static _Atomic enum driver_state state;
static const struct fake_observer *_Atomic observer;
static atomic_uint last_correlation;
static atomic_bool recovering;
static __thread bool in_resource_callback;
static __thread uint32_t stuck_correlation;

/* Older headers lack cuLogsRegisterCallback. */
typedef void log_callback(void *data, int level, const char *message, size_t length);
static log_callback *logger;
static void *logger_data;

FAKE_EXPORT CUresult register_logger(log_callback *callback, void *data,
                                     void **handle) __asm__("cuLogsRegisterCallback");

CUresult register_logger(log_callback *callback, void *data, void **handle)
{
    logger_data = data;
    logger = callback;
    *handle = &logger;
    return CUDA_SUCCESS;
}

CUresult explained(CUresult error, const char *message)
{
    const char *log_file = getenv("CUDA_LOG_FILE");
    if (log_file && strcmp(log_file, "stderr") == 0 && error != CUDA_ERROR_NOT_READY)
        fprintf(stderr, "[CUDA][E] %s\n", message);
    if (logger)
        logger(logger_data, 0, message, strlen(message));
    return error;
}

void misuse(const char *what)
{
    fprintf(stderr, "fake driver: %s\n", what);
    abort();
}

/* The clock waits for the watcher, but not for one that is behind another thread's recovery. */
static void lock_for_watcher(void)
{
    while (pthread_mutex_trylock(&lock)) {
        if (recovering) {
            clock_let_pass();
            pthread_mutex_lock(&lock);
            clock_stop_passing();
            return;
        }
        sleep_ns(NS_PER_US);
    }
}

void driver_recover(void)
{
    uint64_t end_ns = fake_now() + fake_settings.recovery_ms * NS_PER_MS;
    if (!fake_settings.recovery_ms)
        return;
    recovering = true;
    clock_let_pass();
    while (fake_now() < end_ns)
        continue;
    clock_stop_passing();
    recovering = false;
}

void driver_lock(void)
{
    if (in_resource_callback)
        misuse("a CUDA call from a resource callback");
    if (clock_is_watcher())
        lock_for_watcher();
    else
        pthread_mutex_lock(&lock);
    gpu_advance();
}

void driver_unlock(void)
{
    pthread_mutex_unlock(&lock);
}

void driver_pause(uint64_t duration_ns)
{
    driver_unlock();
    sleep_ns(duration_ns);
    driver_lock();
}

void driver_start_thread(void *(*body)(void *), void *argument)
{
    sigset_t all, previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    pthread_t thread;
    if (pthread_create(&thread, NULL, body, argument))
        misuse("no thread could be started");
    pthread_detach(thread);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
}

bool fake_set_observer(const struct fake_observer *new_observer)
{
    const struct fake_observer *first = NULL;
    return atomic_compare_exchange_strong(&observer, &first, new_observer) || first == new_observer;
}

struct fake_counts fake_get_counts(void)
{
    driver_lock();
    struct fake_counts counts = fake_counts;
    driver_unlock();
    return counts;
}

static __thread bool in_private_entry;

static bool is_observed(CUpti_CallbackDomain domain, CUpti_CallbackId id)
{
    if ((in_private_entry || state == DRIVER_FORKED) && domain == CUPTI_CB_DOMAIN_DRIVER_API)
        return false;
    return observer && observer->wants(domain, id);
}

void announce_resource(CUpti_CallbackId id, CUcontext context, CUstream stream, void *descriptor)
{
    if (!is_observed(CUPTI_CB_DOMAIN_RESOURCE, id))
        return;
    CUpti_ResourceData data = {context, {stream}, descriptor};
    in_resource_callback = true;
    observer->deliver(CUPTI_CB_DOMAIN_RESOURCE, id, &data);
    in_resource_callback = false;
}

static void announce_call(struct call *call, CUpti_ApiCallbackSite site, CUresult *result)
{
    call->data.callbackSite = site;
    call->data.functionReturnValue = result;
    call->data.symbolName = launch_symbol(call->id, call->data.functionParams);
    call->data.context = context_current();
    call->data.contextUid = fake_context_id(call->data.context);
    call->data.correlationData = &call->correlation_data;
    observer->deliver(CUPTI_CB_DOMAIN_DRIVER_API, call->id, &call->data);
}

static CUresult check_rules(unsigned rules)
{
    if (rules & IN_CONTEXT)
        TRY(context_status(context_current()));
    return rules & UNSAFE ? capture_check_unsafe_call() : CUDA_SUCCESS;
}

CUresult call_enter(struct call *call)
{
    call->outer = this_call;
    this_call = call;
    call->data.correlationId =
        stuck_correlation ? stuck_correlation : atomic_fetch_add(&last_correlation, 1) + 1;
    call->observed = is_observed(CUPTI_CB_DOMAIN_DRIVER_API, call->id);
    if (call->observed)
        announce_call(call, CUPTI_API_ENTER, NULL);

    REQUIRE(state != DRIVER_SHUT_DOWN, CUDA_ERROR_DEINITIALIZED);
    if (call->rules & BEFORE_INIT)
        return CUDA_SUCCESS;
    REQUIRE(state == DRIVER_READY, CUDA_ERROR_NOT_INITIALIZED);
    driver_lock();
    call->locked = true;
    fake_counts.callbacks += call->observed && !clock_is_watcher();
    fake_counts.nested_calls += call->outer != NULL;
    return check_rules(call->rules);
}

CUresult call_leave(struct call *call, CUresult result)
{
    if (call->locked)
        driver_unlock();
    /* CUPTI misses the exit of a call whose callback went off, and thinks that it goes on. */
    if (call->observed && !is_observed(CUPTI_CB_DOMAIN_DRIVER_API, call->id))
        stuck_correlation = call->data.correlationId;
    else if (call->observed)
        announce_call(call, CUPTI_API_EXIT, &result);
    this_call = call->outer;
    return result ? explained(result, "Returning an error") : result;
}

static uint64_t setting(const char *name, uint64_t fallback)
{
    const char *text = getenv(name);
    return text ? strtoull(text, NULL, 10) : fallback;
}

static void inject(void)
{
    const char *path = getenv("CUDA_INJECTION64_PATH");
    if (!path)
        return;
    void *library = dlopen(path, RTLD_NOW);
    int (*initialize)(void) = library ? dlsym(library, "InitializeInjection") : NULL;
    if (!initialize)
        misuse(dlerror());
    kmd_attach(library);
    if (!fake_settings.real_clock)
        clock_attach(library);
    if (setting("FAKE_CUDA_COUNT_HEAP", 0))
        heap_attach(library);
    initialize();
    clock_await_threads();
}

static void note_fork(void)
{
    state = DRIVER_FORKED;
}

static void initialize_driver(void)
{
    fake_settings = (struct fake_settings){
        .devices = setting("FAKE_CUDA_DEVICES", 1),
        .memory_mb = setting("FAKE_CUDA_MEMORY_MB", 4096),
        .queue = setting("FAKE_CUDA_QUEUE", 1024),
        .freeze_us = setting("FAKE_CUDA_FREEZE_US", 5000),
        .real_clock = setting("FAKE_CUDA_REAL_CLOCK", 0),
        .recovery_ms = setting("FAKE_CUDA_RECOVERY_MS", 0),
        .record_ms = setting("FAKE_CUDA_RECORD_MS", 0),
        .switch_times_out = setting("FAKE_CUDA_BUSY", 0) && getenv("CUDA_INJECTION64_PATH"),
        .mps = setting("FAKE_CUDA_MPS", 0),
        .holds_data = setting("FAKE_CUDA_HOLDS_DATA", 0),
        .launch_blocking = setting("CUDA_LAUNCH_BLOCKING", 0),
    };
    pthread_atfork(NULL, NULL, note_fork);
    inject();
    gpu_start();
    state = DRIVER_READY;
}

__attribute__((destructor)) static void shut_down(void)
{
    state = DRIVER_SHUT_DOWN;
}

DRIVER_CALL(cuInit, BEFORE_INIT, (unsigned flags), flags)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    REQUIRE(flags == 0, CUDA_ERROR_INVALID_VALUE);
    pthread_once(&once, initialize_driver);
    REQUIRE(state == DRIVER_READY, CUDA_ERROR_NOT_INITIALIZED);
    return fake_settings.devices ? CUDA_SUCCESS : CUDA_ERROR_NO_DEVICE;
}

static void announce_runtime_call(CUpti_ApiCallbackSite site, CUpti_CallbackId id, const char *name,
                                  const void *params, CUresult result)
{
    CUpti_CallbackData data = {.callbackSite = site,
                               .functionName = name,
                               .functionParams = params,
                               .functionReturnValue = &result,
                               .context = context_current()};
    if (is_observed(CUPTI_CB_DOMAIN_RUNTIME_API, id))
        observer->deliver(CUPTI_CB_DOMAIN_RUNTIME_API, id, &data);
}

#define ANNOUNCE_RUNTIME_CALL(site, function, params)                                              \
    announce_runtime_call(site, CUPTI_RUNTIME_TRACE_CBID_##function##_v3020, #function, params,    \
                          CUDA_SUCCESS)

CUresult fake_set_device(int device)
{
    cudaSetDevice_v3020_params params = {device};
    ANNOUNCE_RUNTIME_CALL(CUPTI_API_ENTER, cudaSetDevice, &params);
    CUcontext context;
    TRY(cuDevicePrimaryCtxRetain(&context, device));
    TRY(cuCtxSetCurrent(context));
    ANNOUNCE_RUNTIME_CALL(CUPTI_API_EXIT, cudaSetDevice, &params);
    return CUDA_SUCCESS;
}

CUresult fake_reset_device(int device)
{
    ANNOUNCE_RUNTIME_CALL(CUPTI_API_ENTER, cudaDeviceReset, NULL);
    in_private_entry = true;
    CUresult result = cuDevicePrimaryCtxReset_v2(device);
    in_private_entry = false;
    ANNOUNCE_RUNTIME_CALL(CUPTI_API_EXIT, cudaDeviceReset, NULL);
    return result;
}

void fake_name_error(CUresult error)
{
    ANNOUNCE_RUNTIME_CALL(CUPTI_API_ENTER, cudaGetErrorString, &error);
    ANNOUNCE_RUNTIME_CALL(CUPTI_API_EXIT, cudaGetErrorString, &error);
}

CUresult fake_fail_runtime_launch(CUresult error)
{
    CUpti_CallbackId id = CUPTI_RUNTIME_TRACE_CBID_cudaLaunchKernel_v7000;
    announce_runtime_call(CUPTI_API_ENTER, id, "cudaLaunchKernel", NULL, CUDA_SUCCESS);
    announce_runtime_call(CUPTI_API_EXIT, id, "cudaLaunchKernel", NULL, error);
    return error;
}

DRIVER_CALL(cuDriverGetVersion, BEFORE_INIT, (int *version), version)
{
    /* By default that of the libcupti double, whichever headers this is built with. */
    *version = (int)setting("FAKE_CUDA_VERSION", 13000);
    return CUDA_SUCCESS;
}

DRIVER_CALL(cuCoredumpSetAttributeGlobal, ANY_TIME,
            (CUcoredumpSettings which, void *value, size_t *size), which, value, size)
{
    return value && size ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

#if CUDA_VERSION >= 12080
DRIVER_CALL(cuCheckpointProcessLock, ANY_TIME, (int pid, CUcheckpointLockArgs *options), pid,
            options)
{
    return observer ? CUDA_ERROR_NOT_SUPPORTED : CUDA_SUCCESS;
}
#endif

DRIVER_CALL_WITHOUT_PARAMETERS(cuProfilerStart, IN_CONTEXT, CUDA_SUCCESS)
DRIVER_CALL_WITHOUT_PARAMETERS(cuProfilerStop, IN_CONTEXT, CUDA_SUCCESS)
