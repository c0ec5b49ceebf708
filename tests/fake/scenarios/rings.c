/* Programs that strain the threads' rings. */
#include "scenario.h"

enum {
    GATE = 1,
    /* Two such launches fill a page of a ring. */
    BULKY_BYTES = 30000,
};

static struct fake_outcome do_nothing(const void *arguments, CUcontext context)
{
    return (struct fake_outcome){0};
}

/* Work that waits at a gate holds a page each, and then a launch fails: pinned_pages COUNT */
SCENARIO(pinned_pages)
{
    static const struct fake_kernel kernel = {"_Z5bulky5block", do_nothing, {{0, BULKY_BYTES}}};
    static char block[BULKY_BYTES];
    fake_define_kernel(&kernel);
    CUfunction bulky = function_named(kernel.name), waits = function_named("_Z5waitsPiii");
    CUstream held, moving;
    MUST(cuStreamCreate(&held, CU_STREAM_NON_BLOCKING));
    MUST(cuStreamCreate(&moving, CU_STREAM_NON_BLOCKING));
    for (long i = 0; i < numbers[0]; i++) {
        MUST(launch(waits, held, -GATE, i == 0 ? CUDA_ERROR_ASSERT : CUDA_SUCCESS));
        for (int j = 0; j < 2; j++)
            MUST(cuLaunchKernel(bulky, 1, 1, 1, 1, 1, 1, 0, moving, (void *[]){block}, NULL));
    }
    MUST(cuStreamSynchronize(moving));
    fake_step_watcher(2);
    fake_open_gate(GATE);
    expect("launch", 1);
    expect("launches", 3 * numbers[0]);
    expect("error", cuCtxSynchronize());
}

static bool launch_returned;

/* Its own frame, since ASan does not clean up the ones that a cancellation unwinds. */
__attribute__((noinline)) static void launch_while_cancelled(void)
{
    CUfunction function = function_named("_Z5scalePiii");
    CUstream stream;
    MUST(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    pthread_cancel(pthread_self());
    /* All is new to the first. The second is warm, and the third is refused. */
    for (unsigned i = 0; i < 3; i++) {
        int zero = 0;
        void *parameters[] = {&device_data, &zero, &zero};
        launch_returned = false;
        cuLaunchKernel(function, i < 2, 1, 1, 1, 1, 1, 0, stream, parameters, NULL);
        launch_returned = true;
    }
}

static void launch_and_end(void)
{
    launch_while_cancelled();
    pthread_testcancel();
}

SCENARIO(cancelled)
{
    void *result;
    pthread_join(start_thread(launch_and_end), &result);
    expect("returned", launch_returned);
    expect("cancelled", result == PTHREAD_CANCELED);
    MUST(cuCtxSynchronize());
    expect("launches", 2);
}
