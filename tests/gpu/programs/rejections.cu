/* Calls that CUDA rejects with an error that is not sticky. The program then ends at once. */
#include "scenario.h"

#include <sys/wait.h>

// expect *: verdict=rejected

__global__ void store(int *cell)
{
    if (cell)
        *cell = 1;
}

constexpr int HOARD = 200;

__global__ void hoard_registers(float *data)
{
    float kept[HOARD];
#pragma unroll
    for (int i = 0; i < HOARD; i++)
        kept[i] = data[i * threadIdx.x];
    __syncthreads();
#pragma unroll
    for (int i = 0; i < HOARD; i++)
        data[i] = kept[HOARD - 1 - i] * kept[i];
}

// expect tall: kind=refused-launch hint=65535
static void tall()
{
    store<<<dim3(1, 70000), 1>>>(nullptr); // NAMED
    CHECK(cudaGetLastError());
}

// expect registers: kind=refused-launch hint=most
static void registers()
{
    hoard_registers<<<1, 1024>>>(nullptr); // NAMED
    CHECK(cudaGetLastError());
}

// expect waiting: kind=broken-capture hint=Move
static void waiting()
{
    cudaStream_t stream;
    cudaGraph_t graph;
    CHECK(cudaStreamCreate(&stream));
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal)); // NAMED
    cudaStreamSynchronize(stream);                                      // NAMED
    store<<<1, 1, 0, stream>>>(nullptr);
    CHECK(cudaStreamEndCapture(stream, &graph));
}

// expect forked: kind=forked-child hint=exec
static void forked()
{
    CHECK(cudaFree(nullptr));
    if (fork() == 0) { // NAMED
        void *memory;
        fprintf(stderr, "child: %s\n", cudaGetErrorString(cudaMalloc(&memory, 1)));
        _exit(1);
    }
    wait(nullptr);
}

int main(int, char **argv)
{
    return run_scenarios(
        argv, {{"tall", tall}, {"registers", registers}, {"waiting", waiting}, {"forked", forked}});
}
