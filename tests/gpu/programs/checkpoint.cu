/* A process that checkpoints its own GPU state, which the driver refuses beside CUPTI. */
#include "scenario.h"

// expect own: verdict=rival alone=yes
static void own()
{
#if CUDA_VERSION < 12080
    skip("checkpoints need CUDA 12.8");
#else
    unsigned *cells = prepare();
    launch_innocents(cells, nullptr);
    CHECK(cuCheckpointProcessLock(getpid(), nullptr));
    CHECK(cuCheckpointProcessCheckpoint(getpid(), nullptr));
    CHECK(cuCheckpointProcessRestore(getpid(), nullptr));
    CHECK(cuCheckpointProcessUnlock(getpid(), nullptr));
    print_cells(cells);
#endif
}

int main(int, char **argv)
{
    return run_scenarios(argv, {{"own", own}});
}
