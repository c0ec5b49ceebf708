/* The work that fails was launched by a kernel, so no callback saw it. */
// nvcc: -rdc=true
#include "scenario.h"

__global__ void launch_graph(cudaGraphExec_t graph, bool at_tail)
{
    cudaGraphLaunch(graph, at_tail ? cudaStreamGraphTailLaunch : cudaStreamGraphFireAndForget);
}

__global__ void parent(unsigned *cell, bool fail)
{
    guilty<<<1, 1>>>(cell, 10 * MILLISECOND, fail);
}

static cudaGraphExec_t end_and_instantiate(cudaStream_t stream, unsigned long long flags)
{
    cudaGraph_t graph;
    cudaGraphExec_t exec;
    CHECK(cudaStreamEndCapture(stream, &graph));
    CHECK(cudaGraphInstantiate(&exec, graph, flags));
    return exec;
}

// expect *: error=illegal-address
// expect all+healthy all+healthy+marked:
// expect graph graph+marked graph+tail graph+tail+marked: kernel=guilty confidence=range
// most=likely
static void graph()
{
    unsigned *cells = prepare();
    cudaStream_t stream = new_stream();
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    guilty<<<1, 1, 0, stream>>>(cells, 10 * MILLISECOND, faulty()); // CAPTURED
    cudaGraphExec_t hidden = end_and_instantiate(stream, cudaGraphInstantiateFlagDeviceLaunch);
    CHECK(cudaGraphUpload(hidden, stream));

    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    launch_graph<<<1, 1, 0, stream>>>(hidden, has_option("tail"));
    innocent<<<1, 1, 0, stream>>>(cells + 1, 50 * MILLISECOND);
    CHECK(cudaGraphLaunch(end_and_instantiate(stream, 0), stream)); // CULPRIT
    print_cells(cells);
}

// expect kernel: kernel=parent confidence=likely most=likely
static void kernel()
{
    unsigned *cells = prepare();
    preload(parent);
    parent<<<1, 1>>>(cells, faulty()); // CULPRIT
    launch_innocents(cells, nullptr);
    print_cells(cells);
}

int main(int, char **argv)
{
    return run_scenarios(argv, {{"graph", graph}, {"kernel", kernel}});
}
