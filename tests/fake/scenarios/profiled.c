/* Programs that use NVTX or a profiler of their own. */
#include "scenario.h"

#include <dlfcn.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#if __has_include(<nvtx3/nvToolsExt.h>)
#include <nvtx3/nvToolsExt.h>

__attribute__((constructor)) static void push_before_cuda(void)
{
    if (getenv("FIRST_NVTX_RANGE"))
        nvtxRangePushA(getenv("FIRST_NVTX_RANGE"));
}

static void run_kernel(const char *name)
{
    MUST(launch(function_named(name), NULL, 100, CUDA_SUCCESS));
}

static void push_registered(nvtxDomainHandle_t domain, const char *name)
{
    nvtxEventAttributes_t attributes = {
        .version = NVTX_VERSION,
        .size = NVTX_EVENT_ATTRIB_STRUCT_SIZE,
        .messageType = NVTX_MESSAGE_TYPE_REGISTERED,
        .message.registered = nvtxDomainRegisterStringA(domain, name),
    };
    nvtxDomainRangePushEx(domain, &attributes);
}

/* The ranges hold 1, 2, 3 and 4 launches of their own, in the order in which they begin. */
SCENARIO(nvtx_ranges)
{
    run_kernel("_Z5firstPiii");
    nvtxRangeId_t epoch = nvtxRangeStartA("epoch");
    expect("depth", nvtxRangePushW(L"\u00e9tape \U0001F680"));
    for (int i = 0; i < 2; i++)
        run_kernel("_Z4widePiii");

    nvtxDomainHandle_t library = nvtxDomainCreateA("library");
    nvtxRangePushA("forward");
    for (int i = 0; i < 3; i++)
        run_kernel("_Z7forwardPiii");
    push_registered(library, "reduce");
    nvtxRangePop(); /* ends "forward": domains do not nest with each other */
    for (int i = 0; i < 4; i++)
        run_kernel("_Z6reducePiii");
    nvtxDomainRangePop(library);

    for (int i = 0; i < 1000; i++)
        nvtxRangePushA("deep");
    for (int i = 0; i < 1000; i++)
        nvtxRangePop();
    nvtxRangePop();
    nvtxRangePop();
    expect("unmatched_pop", nvtxRangePop() < 0);
    nvtxRangeEnd(epoch);
    MUST(cuCtxSynchronize());
}
#endif

static _Atomic long rival_bytes;

static void lend(uint8_t **records, size_t *size, size_t *max_records)
{
    *size = 1 << 20;
    *records = malloc(*size);
    *max_records = 0;
}

static void take_back(CUcontext context, uint32_t stream, uint8_t *records, size_t size,
                      size_t used)
{
    (void)context, (void)stream, (void)records, (void)size;
    rival_bytes += (long)used;
}

/* Takes the buffers without subscribing, through addresses that gtrace does not see being taken:
 * buffer_thief LAUNCHES THEN_MS */
SCENARIO(buffer_thief)
{
    void *cupti = dlopen("libcupti.so.13", RTLD_LAZY);
#define CUPTI(function) ((__typeof__(function) *)look_up(cupti, #function))
    __typeof__(dlsym) *look_up = dlsym(RTLD_DEFAULT, "dlsym");
    CUfunction scale = function_named("_Z5scalePiii");

    /* So that a buffer of gtrace's is among those taken, whenever its flush is due. */
    CUPTI(fake_cupti_hold_flushes)(true);
    MUST(launch(scale, NULL, 10, CUDA_SUCCESS));
    MUST(cuCtxSynchronize());
    CUPTI(cuptiActivityRegisterCallbacks)(lend, take_back);
    CUPTI(fake_cupti_hold_flushes)(false);

    CUPTI(cuptiActivityEnable)(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
    for (long i = 0; i < numbers[0]; i++)
        MUST(launch(scale, NULL, 1, CUDA_SUCCESS));
    MUST(launch(scale, NULL, (int)numbers[1] * 1000, CUDA_SUCCESS));
    MUST(cuCtxSynchronize());
    CUPTI(cuptiActivityFlushAll)(0);

    rival_bytes = 0;
    MUST(launch(scale, NULL, 10, CUDA_SUCCESS));
    MUST(cuCtxSynchronize());
    CUPTI(cuptiActivityFlushAll)(0);
    expect("rival_still_records", rival_bytes > 0);
}

static atomic_bool stalls_are_over;

static void call_getter(void)
{
    unsigned flags;
    MUST(cuStreamGetFlags(NULL, &flags));
}

static void *keep_calling_getter(void *context)
{
    MUST(cuCtxSetCurrent(context));
    while (!stalls_are_over)
        call_getter();
    return NULL;
}

/* Each kernel is new, so its stall turns the getters' callbacks on: getters_in_stalls COUNT THREADS
 */
SCENARIO(getters_in_stalls)
{
    CUcontext context;
    MUST(cuCtxGetCurrent(&context));
    pthread_t other;
    bool has_other = numbers[1] > 1 && !pthread_create(&other, NULL, keep_calling_getter, context);
    for (long i = 0; i < numbers[0]; i++) {
        char name[32];
        snprintf(name, sizeof(name), "_Z7stall%02ldPiii", i % 100);
        MUST(launch(function_named(name), NULL, 4000, CUDA_SUCCESS));
        for (uint64_t end_ns = fake_now() + 7000000; fake_now() < end_ns;)
            call_getter();
    }
    stalls_are_over = true;
    if (has_other)
        pthread_join(other, NULL);
    MUST(cuCtxSynchronize());
}
