/* A kernel that a variable of its module steers. */
#include "scenario.h"

__device__ unsigned *target;

__global__ void steered()
{
    *target = 1;
}

// expect steered: kernel=steered error=illegal-address rerun=reproduced
// expect steered: user=unprivileged
static void run_steered()
{
    unsigned *bad = (unsigned *)0x5800;
    CHECK(cudaMemcpyToSymbol(target, &bad, sizeof bad));
    steered<<<1, 1>>>(); // CULPRIT
    CHECK(cudaDeviceSynchronize());
}

int main(int, char **argv)
{
    return run_scenarios(argv, {{"steered", run_steered}});
}
