/* The watcher is stopped, kept out of the driver or killed while it has work to follow. */
#include "scenario.h"

#include <csignal>

constexpr int LAUNCHES = 900;
constexpr uint64_t STEP = 1500 * MICROSECOND;

__device__ uint64_t began;

/* Each ends at its own time from the start, so the last is as soon on a GPU that is shared. */
__global__ void paced(int number)
{
    if (number == 1)
        began = gpu_time();
    while (gpu_time() - began < number * STEP)
        ;
    if (number == LAUNCHES)
        *unmapped() = 1;
}

// expect stopped: verdict=stopped kernel=paced launch=900 confidence=range repeat=20
static void stopped()
{
    unsigned *cells = prepare();
    for (int number = 1; number <= LAUNCHES; number++)
        paced<<<1, 1>>>(number); // CULPRIT
    printf("enqueued\n");
    fflush(stdout);
    print_cells(cells);
}

// expect slow+hang+resets slow+hang+destroys: verdict=hang kernel=innocent
// expect slow+killed: verdict=killed kernel=innocent
static void slow()
{
    CUcontext context = nullptr;
    if (has_option("destroys")) {
        CHECK(cuInit(0));
#if CUDA_VERSION >= 13000
        CHECK(cuCtxCreate(&context, nullptr, 0, 0));
#else
        CHECK(cuCtxCreate(&context, 0, 0));
#endif
    }
    innocent<<<1, 1>>>(prepare(), 6000 * MILLISECOND); // CULPRIT
    if (has_option("killed")) {
        sleep(3);
        raise(SIGKILL);
    }
    CHECK(context ? (int)cuCtxDestroy(context) : (int)cudaDeviceReset());
}

int main(int, char **argv)
{
    return run_scenarios(argv, {{"stopped", stopped}, {"slow", slow}});
}
