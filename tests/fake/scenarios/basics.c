/* One thread and one stream. */
#include "scenario.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

/* healthy LAUNCHES MICROSECONDS_EACH */
SCENARIO(healthy)
{
    CUfunction functions[] = {function_named("_Z5scalePiii"), function_named("_Z6reducePiii")};
    for (long i = 0; i < numbers[0]; i++)
        MUST(launch(functions[i % 2], NULL, (int)numbers[1], CUDA_SUCCESS));
    MUST(cuCtxSynchronize());
    expect("launches", numbers[0]);
}

/* Its trace takes half a byte a launch at least, however regular the times: irregular LAUNCHES */
SCENARIO(irregular)
{
    CUfunction scale = function_named("_Z5scalePiii");
    int zero = 0;
    void *parameters[] = {&device_data, &zero, &zero};
    for (long i = 0; i < numbers[0]; i++) {
        unsigned blocks = 1 + (unsigned)random() % 16;
        MUST(cuLaunchKernel(scale, blocks, 1, 1, 1, 1, 1, 0, NULL, parameters, NULL));
    }
    MUST(cuCtxSynchronize());
}

/* Launches until it is killed, and tells how far it has come: endless LAUNCHES_A_STEP */
SCENARIO(endless)
{
    CUfunction scale = function_named("_Z5scalePiii");
    for (long launches = numbers[0];; launches += numbers[0]) {
        for (long i = 0; i < numbers[0]; i++)
            MUST(launch(scale, NULL, 20, CUDA_SUCCESS));
        MUST(cuCtxSynchronize());
        expect("launches", launches);
        usleep(1000);
    }
}

/* The 21st of 50 launches fails: fault ERROR ABORT_AT_ONCE */
SCENARIO(fault)
{
    CUfunction gather = function_named("_Z6gatherILi16ElEvPiii");
    CUresult result = CUDA_SUCCESS;
    for (int number = 1; number <= 50 && result == CUDA_SUCCESS; number++) {
        int microseconds = 10;
        CUresult error = number == 21 ? (CUresult)numbers[0] : CUDA_SUCCESS;
        void *parameters[] = {&device_data, &microseconds, &error};
        if (error)
            expect("line", __LINE__ + 1);
        result = cuLaunchKernel(gather, 600, 1, 1, 64, 1, 1, 0, NULL, parameters, NULL);
    }
    if (result == CUDA_SUCCESS)
        result = cuStreamSynchronize(NULL);
    if (numbers[1])
        abort();
    expect("launch", 21);
    expect("thread", gettid());
    expect("error", result);
}

static long errno_changes;

static CUresult watch_errno(CUresult result)
{
    errno_changes += errno != EDOM;
    errno = EDOM;
    return result;
}

SCENARIO(keep_errno)
{
    CUfunction function = function_named("_Z5scalePiii");
    CUcontext context;
    CUdeviceptr address;
    close(STDERR_FILENO); /* so that printing the notice fails */
    errno = EDOM;
    MUST(watch_errno(cuCtxCreate_v2(&context, 0, 0)));
    MUST(watch_errno(cuMemAlloc(&address, 1024)));
    MUST(watch_errno(cuCtxDestroy(context)));
    MUST(watch_errno(launch(function, NULL, 10, CUDA_ERROR_ASSERT)));
    CUresult result = watch_errno(cuCtxSynchronize());
    expect("changed", errno_changes);
    expect("error", result);
}

struct view {
    uint64_t seed;
    int *good;
    int64_t stride;
    int *freed;
    double scale;
};

struct view_arguments {
    int count;
    struct view view;
};

static struct fake_outcome read_view(const void *arguments, CUcontext context)
{
    const struct view *view = &((const struct view_arguments *)arguments)->view;
    return (struct fake_outcome){.error = fake_check_access(context, view->freed)};
}

/* A freed pointer inside a struct that is passed by value: struct_argument PACKED */
SCENARIO(struct_argument)
{
    static const struct fake_kernel kernel = {
        "_Z9read_viewi4view", read_view, {{0, sizeof(int)}, {8, sizeof(struct view)}}};
    fake_define_kernel(&kernel);
    CUdeviceptr freed;
    MUST(cuMemAlloc(&freed, 4096));
    MUST(cuMemFree(freed));

    struct view_arguments arguments = {
        7, {0x9e3779b97f4a7c15, device_data, 1LL << 40, (int *)freed, 0.5}};
    size_t size = sizeof(arguments);
    void *parameters[] = {&arguments.count, &arguments.view};
    void *extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, &arguments, CU_LAUNCH_PARAM_BUFFER_SIZE, &size,
                     CU_LAUNCH_PARAM_END};
    MUST(cuLaunchKernel(function_named(kernel.name), 1, 1, 1, 1, 1, 1, 0, NULL,
                        numbers[0] ? NULL : parameters, numbers[0] ? extra : NULL));
    expect("launch", 1);
    expect("error", cuCtxSynchronize());
}

__attribute__((noinline)) static void counted_launches(CUfunction function, long count)
{
    for (long i = 0; i < count; i++) {
        MUST(launch(function, NULL, 0, CUDA_SUCCESS));
        if (i % 64 == 0)
            fake_step_watcher(1); /* which a profiler would starve */
    }
}

/* The profiler starts its count again at each counted_launches(), so the last one is warm. */
__attribute__((noinline)) static void descend(long depth, long launches)
{
    if (depth > 0) {
        descend(depth - 1, launches);
    } else {
        CUfunction scale = function_named("_Z5scalePiii");
        for (volatile int round = 0; round < 2; round++)
            counted_launches(scale, launches);
    }
    __asm__ volatile(""); /* keeps the frame */
}

/* deep FRAMES LAUNCHES_IN_EACH_OF_TWO_ROUNDS */
SCENARIO(deep)
{
    descend(numbers[0], numbers[1]);
}
