/* Objects that come and go, to see whether the recorder keeps anything of them. */
#include "scenario.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    RARELY = 50,
    /* More than the recorder remembers, so that it lets go of all that came before. */
    FLUSHING_LAUNCHES = 20000,
    FLUSHING_FREES = 5000,
};

static void use_new_kernel_and_stream(void)
{
    static long number;
    char name[200];
    snprintf(name, sizeof(name), "generated_%0150ld", number++);
    CUmodule module;
    CUfunction function;
    CUstream stream;
    CUgraph graph;
    CUgraphExec exec;
    MUST(cuModuleLoadData(&module, name));
    MUST(cuModuleGetFunction(&function, module, name));
    MUST(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    MUST(launch(function, stream, 0, CUDA_SUCCESS));
    MUST(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    MUST(launch(function, stream, 0, CUDA_SUCCESS));
    MUST(cuStreamEndCapture(stream, &graph));
    MUST(cuGraphInstantiate(&exec, graph, 0));
    MUST(cuGraphLaunch(exec, stream));
    MUST(cuStreamSynchronize(stream));
    MUST(cuGraphExecDestroy(exec));
    MUST(cuGraphDestroy(graph));
    MUST(cuStreamDestroy(stream));
    MUST(cuModuleUnload(module));
}

static void use_new_context(void)
{
    CUcontext context;
    CUdeviceptr address;
    MUST(cuCtxCreate_v2(&context, 0, 0));
    MUST(cuMemAlloc(&address, 1024));
    MUST(cuMemsetD8Async(address, 0, 1024, CU_STREAM_PER_THREAD));
    MUST(cuCtxSynchronize());
    MUST(cuCtxDestroy(context));
}

/* A starved watcher holds events, and a starved collector holds calls. Neither is a leak. */
static void keep_recorder_up(long turn)
{
    if (turn % 500 == 0) {
        fake_step_watcher(1);
        fake_step_collector();
    }
}

static void launch_familiar_kernel(void)
{
    CUfunction familiar = function_named("_Z5scalePiii");
    for (long i = 0; i < FLUSHING_LAUNCHES; i++) {
        MUST(launch(familiar, NULL, 0, CUDA_SUCCESS));
        keep_recorder_up(i);
    }
}

static long live_blocks_after(long count)
{
    for (long i = 0; i < count; i++) {
        use_new_kernel_and_stream();
        keep_recorder_up(i);
        if (i % RARELY == 0)
            pthread_join(start_thread(use_new_context), NULL);
    }
    /* The ring that the other threads had in turn needs flushing too. */
    pthread_join(start_thread(launch_familiar_kernel), NULL);
    launch_familiar_kernel();
    for (long i = 0; i < FLUSHING_FREES; i++) {
        CUdeviceptr address;
        /* Sizes that do not compress end the trace's segment. */
        MUST(cuMemAlloc(&address, 1 + (size_t)random() % 65536));
        MUST(cuMemFree(address));
    }
    MUST(cuCtxSynchronize());
    while (!fake_watcher_is_idle())
        fake_step_watcher(1);
    fake_step_collector();
    return (long)fake_live_blocks();
}

/* novelties ROUNDS_IN_EACH_HALF */
SCENARIO(novelties)
{
    expect("blocks_earlier", live_blocks_after(numbers[0]));
    expect("blocks_later", live_blocks_after(numbers[0]));
    expect("fewest_of_a_kind", numbers[0] / RARELY);
    expect("live_events", (long)fake_get_counts().live_events);
}
