/* Programmatic dependent launch: two kernels of one stream overlap, and either one fails. */
#include "scenario.h"

enum Cell {
    SECONDARY_STARTED,
    OVERLAPPED,
    PRODUCED,
    CONSUMED
};

__global__ void primary(volatile unsigned *cells, bool fail)
{
#if __CUDA_ARCH__ >= 900
    cudaTriggerProgrammaticLaunchCompletion();
#endif
    for (uint64_t start = gpu_time(); gpu_time() - start < 300 * MILLISECOND;)
        if (cells[SECONDARY_STARTED])
            break;
    cells[OVERLAPPED] = cells[SECONDARY_STARTED];
    busy_wait(20 * MILLISECOND);
    if (fail)
        *unmapped() = 1;
    cells[PRODUCED] = 42;
}

__global__ void secondary(volatile unsigned *cells, bool fail)
{
    cells[SECONDARY_STARTED] = 1;
    __threadfence();
    if (fail)
        *unmapped() = 1;
#if __CUDA_ARCH__ >= 900
    cudaGridDependencySynchronize();
#endif
    cells[CONSUMED] = cells[PRODUCED];
}

struct Pair {
    unsigned *cells = prepare();
    cudaStream_t stream = new_stream();
    cudaLaunchAttribute overlap = {cudaLaunchAttributeProgrammaticStreamSerialization};
    cudaLaunchConfig_t config = {dim3(1), dim3(1), 0, stream, &overlap, 1};

    Pair()
    {
        int major;
        CHECK(cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, 0));
        if (major < 9)
            skip("programmatic dependent launch needs compute capability 9.0");
        overlap.val.programmaticStreamSerializationAllowed = 1;
        preload(primary);
        preload(secondary);
        innocent<<<1, 1, 0, stream>>>(cells + CELL_COUNT - 1, 20 * MILLISECOND);
    }

    void finish()
    {
        launch_innocents(cells + CELL_COUNT - 1, stream);
        print_cells(cells);
    }
};

/* The healthy twin prints whether the kernels overlapped, which tracing must not change. */
// expect *: error=illegal-address confidence=range
// expect first*: kernel=primary
// expect second*: kernel=secondary
// expect all+healthy:
// expect first first+memory:
static void first()
{
    Pair pair;
    primary<<<1, 1, 0, pair.stream>>>(pair.cells, faulty()); // CULPRIT
    CHECK(cudaLaunchKernelEx(&pair.config, secondary, pair.cells, false));
    pair.finish();
}

// expect second second+memory:
static void second()
{
    Pair pair;
    primary<<<1, 1, 0, pair.stream>>>(pair.cells, false);
    CHECK(cudaLaunchKernelEx(&pair.config, secondary, pair.cells, faulty())); // CULPRIT
    pair.finish();
}

// expect captured captured+marked: kernel=primary
// expect captured+second captured+second+marked: kernel=secondary
static void captured()
{
    Pair pair;
    cudaGraph_t graph;
    cudaGraphExec_t exec;
    bool fail_late = faulty() && has_option("second");
    CHECK(cudaStreamBeginCapture(pair.stream, cudaStreamCaptureModeGlobal));
    primary<<<1, 1, 0, pair.stream>>>(pair.cells, faulty() && !fail_late);     // CAPTURED
    CHECK(cudaLaunchKernelEx(&pair.config, secondary, pair.cells, fail_late)); // CAPTURED
    launch_innocents(pair.cells + CELL_COUNT - 1, pair.stream);
    CHECK(cudaStreamEndCapture(pair.stream, &graph));
    CHECK(cudaGraphInstantiate(&exec, graph, 0));
    CHECK(cudaGraphLaunch(exec, pair.stream)); // CULPRIT
    pair.finish();
}

int main(int, char **argv)
{
    return run_scenarios(argv, {{"first", first}, {"second", second}, {"captured", captured}});
}
