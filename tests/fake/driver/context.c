#include "context.h"

#include "capture.h"
#include "kmd.h"
#include "memory.h"
#include "module.h"
#include "stream.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_STACK_DEPTH = 16
};

static struct CUctx_st primary_contexts[MAX_DEVICES];
static struct list live_contexts;
static uint32_t last_id;
static __thread CUcontext stack[MAX_STACK_DEPTH];
static __thread unsigned depth;

CUcontext context_current(void)
{
    return depth ? stack[depth - 1] : NULL;
}

uint32_t fake_context_id(CUcontext context)
{
    return context ? context->id : 0;
}

static char *assert_message;
static bool is_printing;

void context_set_assert_message(const char *text)
{
    assert_message = strdup(text);
}

void fake_set_assert_message(const char *text)
{
    driver_lock();
    context_set_assert_message(text);
    driver_unlock();
}

static void print_assert_message(void)
{
    char *rest = assert_message;
    assert_message = NULL;
    is_printing = true;
    driver_unlock();
    for (const char *piece; (piece = strsep(&rest, "|"));)
        fprintf(stderr, "%s%s", piece, "");
    driver_lock();
    is_printing = false;
}

void fake_print_assert_message(void)
{
    driver_lock();
    print_assert_message();
    driver_unlock();
}

static bool has_thawed(CUcontext context)
{
    return context->error && !context->error_shows &&
           gpu_time() >= context->frozen_ns + fake_settings.freeze_us * NS_PER_US;
}

void context_print_due_message(void)
{
    bool is_due = false;
    list_for_each(struct CUctx_st, context, &live_contexts)
        is_due |= has_thawed(context);
    if (is_due && assert_message)
        print_assert_message();
}

/* The driver writes none beside a tool. */
static void dump_core(void)
{
    const char *enabled = getenv("CUDA_ENABLE_COREDUMP_ON_EXCEPTION");
    const char *sample = getenv("FAKE_CUDA_CORE_DUMP"), *path = getenv("CUDA_COREDUMP_FILE");
    if (!enabled || *enabled != '1' || !sample || !path || getenv("CUDA_INJECTION64_PATH"))
        return;
    FILE *from = fopen(sample, "re"), *to = fopen(path, "we");
    if (!from || !to)
        misuse("the core dump could not be written");
    for (int byte; (byte = getc(from)) != EOF;)
        putc(byte, to);
    fclose(from);
    fclose(to);
}

static bool is_jobs_helper(void)
{
    char words[4096];
    FILE *file = fopen("/proc/self/cmdline", "re");
    size_t size = file ? fread(words, 1, sizeof(words), file) : 0;
    if (file)
        fclose(file);
    return memmem(words, size, "--postmortem-helper", strlen("--postmortem-helper"));
}

/* What meets a process that has no tool, such as gtrace's helper, as it makes its context. */
static CUresult meet_mishap(void)
{
    const char *mishap = getenv("FAKE_CUDA_MISHAP");
    if (!mishap || getenv("CUDA_INJECTION64_PATH"))
        return CUDA_SUCCESS;
    /* The job's own memory is what fills the GPU. */
    if (strcmp(mishap, "crowded") == 0)
        return is_jobs_helper() ? CUDA_ERROR_OUT_OF_MEMORY : CUDA_SUCCESS;
    if (strcmp(mishap, "tight") == 0) {
        fake_settings.memory_mb = 128;
        return CUDA_SUCCESS;
    }
    if (strcmp(mishap, "crash") == 0)
        raise(SIGKILL);
    if (strcmp(mishap, "hang") == 0)
        sleep_ns(30 * NS_PER_SECOND);
    return CUDA_ERROR_OUT_OF_MEMORY;
}

static void end_freeze(CUcontext context)
{
    CUcontext faulted = context;
    list_for_each(struct CUctx_st, other, &live_contexts)
        faulted = other->fault.error && other->device == context->device ? other : faulted;
    dump_core();
    if (context->error != CUDA_ERROR_ASSERT) {
        kmd_begin_recovery(faulted);
        driver_recover();
        kmd_end_recovery(faulted);
    }
    list_for_each(struct CUctx_st, other, &live_contexts)
        other->error_shows |= other->error && other->device == context->device;
}

void context_prolong_freeze(CUcontext context)
{
    if (context->error && !context->error_shows && !fake_settings.real_clock) {
        list_for_each(struct CUctx_st, other, &live_contexts) {
            if (other->device == context->device)
                other->frozen_ns = gpu_time();
        }
    }
}

CUresult context_status(CUcontext context)
{
    REQUIRE(context, CUDA_ERROR_INVALID_CONTEXT);
    REQUIRE(context->id, CUDA_ERROR_CONTEXT_IS_DESTROYED);
    if (has_thawed(context) && !assert_message && !is_printing)
        end_freeze(context);
    return context->error_shows ? context->error : CUDA_SUCCESS;
}

void context_freeze(CUcontext context, CUresult error, uint64_t time_ns)
{
    if (error == CUDA_ERROR_ASSERT && fake_settings.switch_times_out)
        error = CUDA_ERROR_LAUNCH_FAILED;
    list_for_each(struct CUctx_st, other, &live_contexts) {
        if (other->device == context->device && !other->error) {
            other->error = error;
            other->frozen_ns = time_ns;
        }
    }
}

void fake_inject_error(CUcontext context, CUresult error)
{
    driver_lock();
    context_freeze(context, error, gpu_time());
    driver_unlock();
}

bool fake_is_frozen(CUcontext context)
{
    driver_lock();
    bool frozen = context->error;
    driver_unlock();
    return frozen;
}

CUresult context_drain(CUcontext context)
{
    CLEANUP(task_drop) struct task *all = task_create(context->legacy, NULL);
    task_follow(all, context->orphans);
    list_for_each(struct CUstream_st, stream, &context->streams)
        task_follow(all, stream->tail);
    task_submit(all);
    return task_wait(all);
}

static void context_open(CUcontext context, CUdevice device)
{
    *context = (struct CUctx_st){.id = ++last_id, .device = device, .retained = context->retained};
    list_add(&live_contexts, context);
    kmd_open_context(context);
    context->legacy = stream_create(context, CU_STREAM_DEFAULT);
    announce_resource(CUPTI_CBID_RESOURCE_CONTEXT_CREATED, context, NULL, NULL);
}

static void context_close(CUcontext context)
{
    if (!context->id)
        return;
    context_drain(context);
    announce_resource(CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING, context, NULL, NULL);
    module_unload_all(context);
    while (context->streams.count)
        stream_destroy(context->streams.items[0]);
    list_deinit(&context->streams);
    task_drop(&context->orphans);
    memory_free_all(context);
    kmd_close_context(context);
    fake_counts.live_events -= context->live_events;
    list_remove(&live_contexts, context);
    context->id = 0;
}

static CUresult push(CUcontext context)
{
    REQUIRE(context && depth < MAX_STACK_DEPTH, CUDA_ERROR_INVALID_VALUE);
    if (!context->id && !context->retained)
        misuse("a destroyed context was made current");
    stack[depth++] = context;
    return CUDA_SUCCESS;
}

DRIVER_CALL(cuCtxCreate_v2, ANY_TIME, (CUcontext * out, unsigned flags, CUdevice device), out,
            flags, device)
{
    TRY(device_check(device));
    *out = allocate_zeroed(sizeof(**out));
    context_open(*out, device);
    return push(*out);
}

DRIVER_CALL(cuCtxDestroy_v2, ANY_TIME, (CUcontext context), context)
{
    REQUIRE(context && context->id, CUDA_ERROR_INVALID_CONTEXT);
    context_close(context);
    depth -= context == context_current();
    return CUDA_SUCCESS;
}

DRIVER_CALL(cuDevicePrimaryCtxRetain, ANY_TIME, (CUcontext * out, CUdevice device), out, device)
{
    TRY(device_check(device));
    TRY(meet_mishap());
    *out = &primary_contexts[device];
    if (!(*out)->id)
        context_open(*out, device);
    (*out)->retained++;
    return CUDA_SUCCESS;
}

DRIVER_CALL(cuDevicePrimaryCtxRelease_v2, ANY_TIME, (CUdevice device), device)
{
    TRY(device_check(device));
    REQUIRE(primary_contexts[device].retained, CUDA_ERROR_INVALID_CONTEXT);
    if (--primary_contexts[device].retained == 0)
        context_close(&primary_contexts[device]);
    return CUDA_SUCCESS;
}

DRIVER_CALL(cuDevicePrimaryCtxReset_v2, ANY_TIME, (CUdevice device), device)
{
    TRY(device_check(device));
    context_close(&primary_contexts[device]);
    return CUDA_SUCCESS;
}

/* The runtime calls the first versions. */
#undef cuDevicePrimaryCtxRelease
#undef cuDevicePrimaryCtxReset

DRIVER_CALL(cuDevicePrimaryCtxRelease, ANY_TIME, (CUdevice device), device)
{
    return cuDevicePrimaryCtxRelease_v2_body(device);
}

DRIVER_CALL(cuDevicePrimaryCtxReset, ANY_TIME, (CUdevice device), device)
{
    return cuDevicePrimaryCtxReset_v2_body(device);
}

DRIVER_CALL(cuCtxPushCurrent_v2, ANY_TIME, (CUcontext context), context)
{
    return push(context);
}

DRIVER_CALL(cuCtxPopCurrent_v2, ANY_TIME, (CUcontext * out), out)
{
    REQUIRE(depth, CUDA_ERROR_INVALID_CONTEXT);
    if (out)
        *out = context_current();
    depth--;
    return CUDA_SUCCESS;
}

DRIVER_CALL(cuCtxSetCurrent, ANY_TIME, (CUcontext context), context)
{
    depth -= depth > 0;
    return context ? push(context) : CUDA_SUCCESS;
}

DRIVER_CALL(cuCtxGetCurrent, ANY_TIME, (CUcontext * out), out)
{
    *out = context_current();
    return CUDA_SUCCESS;
}

DRIVER_CALL(cuCtxGetDevice, ANY_TIME, (CUdevice * out), out)
{
    REQUIRE(context_current(), CUDA_ERROR_INVALID_CONTEXT);
    REQUIRE(context_current()->id, CUDA_ERROR_CONTEXT_IS_DESTROYED);
    *out = context_current()->device;
    return CUDA_SUCCESS;
}

DRIVER_CALL(cuCtxSetLimit, IN_CONTEXT, (CUlimit limit, size_t value), limit, value)
{
    if (limit == CU_LIMIT_STACK_SIZE)
        context_current()->stack_limit = value;
    return CUDA_SUCCESS;
}

DRIVER_CALL(cuCtxEnablePeerAccess, IN_CONTEXT, (CUcontext peer, unsigned flags), peer, flags)
{
    context_current()->peers |= 1ULL << peer->device;
    return CUDA_SUCCESS;
}

static CUresult synchronize(CUcontext context)
{
    TRY(context_status(context));
    list_for_each(struct CUstream_st, stream, &context->streams)
        TRY(capture_forbid(stream->capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED));
    return context_drain(context);
}

DRIVER_CALL_WITHOUT_PARAMETERS(cuCtxSynchronize, ANY_TIME, synchronize(context_current()))

#if CUDA_VERSION >= 13000
DRIVER_CALL(cuCtxSynchronize_v2, ANY_TIME, (CUcontext context), context)
{
    return synchronize(context ? context : context_current());
}
#endif
