/* Many threads at once. */
#include "scenario.h"

#include <dlfcn.h>
#include <link.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    MAX_THREADS = 64,
    BACKGROUND_THREADS = 3,
    LAUNCHES_A_THREAD = 40,
    CHILD_SECONDS = 30,
};

static CUfunction work;
static atomic_long launches;
static atomic_bool stopping;

static void count_launch(CUresult result)
{
    MUST(result);
    atomic_fetch_add_explicit(&launches, 1, memory_order_relaxed);
}

static void start_threads(pthread_t *threads, long count, void (*body)(void))
{
    work = function_named("_Z4workPiii");
    for (long i = 0; i < count; i++)
        threads[i] = start_thread(body);
}

static void join_threads(const pthread_t *threads, long count)
{
    for (long i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
}

static void launch_on_every_kind_of_stream(void)
{
    CUstream streams[] = {NULL, CU_STREAM_PER_THREAD, NULL};
    CUdeviceptr scratch;
    MUST(cuStreamCreate(&streams[2], CU_STREAM_NON_BLOCKING));
    MUST(cuMemAllocAsync(&scratch, 4096, streams[2]));
    for (int i = 0; i < LAUNCHES_A_THREAD; i++)
        count_launch(launch(work, streams[i % 3], 2, CUDA_SUCCESS));
    MUST(cuMemFreeAsync(scratch, streams[2]));
    MUST(cuStreamSynchronize(streams[1]));
    MUST(cuStreamDestroy(streams[2]));
}

/* thread_churn THREADS ROUNDS */
SCENARIO(thread_churn)
{
    pthread_t threads[MAX_THREADS];
    for (long round = 0; round < numbers[1]; round++) {
        start_threads(threads, numbers[0], launch_on_every_kind_of_stream);
        join_threads(threads, numbers[0]);
    }
    MUST(cuCtxSynchronize());
    expect("launches", launches);
}

static void launch_until_refused(void)
{
    while (launch(work, NULL, 5, CUDA_SUCCESS) == CUDA_SUCCESS)
        atomic_fetch_add_explicit(&launches, 1, memory_order_relaxed);
}

static void wait_for_launches(long count)
{
    while (atomic_load_explicit(&launches, memory_order_relaxed) < count)
        usleep(100);
}

/* One launch fails while other threads fill the same stream: fault_among_threads THREADS */
SCENARIO(fault_among_threads)
{
    pthread_t threads[MAX_THREADS];
    CUfunction bad = function_named("_Z3badPiii");
    start_threads(threads, numbers[0], launch_until_refused);
    wait_for_launches(500);
    MUST(launch(bad, NULL, 5, CUDA_ERROR_ASSERT));
    join_threads(threads, numbers[0]);
    expect("thread", gettid());
    expect("error", cuCtxSynchronize());
}

SCENARIO(exit_while_launching)
{
    pthread_t threads[BACKGROUND_THREADS];
    start_threads(threads, BACKGROUND_THREADS, launch_until_refused);
    for (int i = 0; i < BACKGROUND_THREADS; i++)
        pthread_detach(threads[i]);
    wait_for_launches(2000);
}

static void launch_until_stopped(void)
{
    while (!atomic_load_explicit(&stopping, memory_order_relaxed)) {
        launch_on_every_kind_of_stream();
        usleep(200);
    }
}

static void repeat_while_launching(void (*action)(void), long count)
{
    pthread_t threads[BACKGROUND_THREADS];
    start_threads(threads, BACKGROUND_THREADS, launch_until_stopped);
    for (long i = 0; i < count; i++)
        action();
    stopping = true;
    join_threads(threads, BACKGROUND_THREADS);
    MUST(cuCtxSynchronize());
    expect("launches", launches);
}

static int skip_module(struct dl_phdr_info *module, size_t size, void *data)
{
    return 0;
}

/* A child hangs in dl_iterate_phdr if it was forked while another thread was unwinding there. */
static void fork_once(void)
{
    pid_t child = fork();
    if (child == 0) {
        alarm(CHILD_SECONDS);
        dl_iterate_phdr(skip_module, NULL);
        _exit(cuCtxSynchronize() == CUDA_ERROR_NOT_INITIALIZED ? 0 : 1);
    }
    int status;
    if (waitpid(child, &status, 0) != child || status != 0)
        exit(EXIT_FAILURE);
}

/* fork_storm FORKS */
SCENARIO(fork_storm)
{
    repeat_while_launching(fork_once, numbers[0]);
}

static void load_and_unload(void)
{
    void *library = dlopen("libresolv.so.2", RTLD_NOW);
    if (!library)
        exit(EXIT_FAILURE);
    count_launch(launch(work, NULL, 2, CUDA_SUCCESS));
    dlclose(library);
}

/* library_churn LOADS */
SCENARIO(library_churn)
{
    repeat_while_launching(load_and_unload, numbers[0]);
}

static void replay_in_a_new_context(void)
{
    CUcontext context;
    CUstream stream;
    CUgraph graph;
    CUgraphExec exec;
    MUST(cuCtxCreate_v2(&context, 0, 0));
    CUmodule module;
    CUfunction function;
    MUST(cuModuleLoadData(&module, "of this context"));
    MUST(cuModuleGetFunction(&function, module, "_Z4workPiii"));
    MUST(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    MUST(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL));
    for (int i = 0; i < 4; i++)
        MUST(launch(function, stream, 2, CUDA_SUCCESS));
    MUST(cuStreamEndCapture(stream, &graph));
    MUST(cuGraphInstantiate(&exec, graph, 0));
    count_launch(cuGraphLaunch(exec, stream));
    MUST(cuGraphDestroy(graph));
    MUST(cuGraphExecDestroy(exec));
    MUST(cuCtxDestroy(context));
}

/* object_churn CONTEXTS */
SCENARIO(object_churn)
{
    repeat_while_launching(replay_in_a_new_context, numbers[0]);
}
