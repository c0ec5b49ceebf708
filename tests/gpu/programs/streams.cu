/* Faults beside other streams, whose work either could not have started or was really running. */
#include "scenario.h"

__global__ void asserting(unsigned *cell, uint64_t ns, bool fail)
{
    busy_wait(ns);
    assert(!fail);
    update(cell);
}

// expect *: kernel=guilty error=illegal-address
// expect all+healthy all+healthy+memory:
// expect event_wait event_wait+memory:
static void event_wait()
{
    unsigned *cells = prepare();
    cudaStream_t first = new_stream(), second = new_stream();
    guilty<<<1, 1, 0, first>>>(cells, 30 * MILLISECOND, faulty()); // CULPRIT
    order_streams(first, second);
    launch_innocents(cells, second);
    print_cells(cells);
}

// expect before_legacy:
static void before_legacy()
{
    unsigned *cells = prepare();
    cudaStream_t first = new_stream(cudaStreamDefault), second = new_stream(cudaStreamDefault);
    guilty<<<1, 1, 0, first>>>(cells, 30 * MILLISECOND, faulty()); // CULPRIT
    launch_innocents(cells, cudaStreamLegacy);
    launch_innocents(cells, second);
    print_cells(cells);
}

// expect on_legacy:
static void on_legacy()
{
    unsigned *cells = prepare();
    cudaStream_t blocking = new_stream(cudaStreamDefault);
    guilty<<<1, 1>>>(cells, 30 * MILLISECOND, faulty()); // CULPRIT
    launch_innocents(cells, blocking);
    print_cells(cells);
}

// expect host_function:
static void host_function()
{
    unsigned *cells = prepare();
    cudaStream_t held = new_stream(), running = new_stream();
    cudaHostFn_t nap = [](void *) { usleep(600000); };
    CHECK(cudaLaunchHostFunc(held, nap, nullptr));
    launch_innocents(cells + 1, held);
    guilty<<<1, 1, 0, running>>>(cells, 10 * MILLISECOND, faulty()); // CULPRIT
    print_cells(cells);
}

// expect value_wait:
static void value_wait()
{
    unsigned *cells = prepare(), *gate;
    cudaStream_t held = new_stream(), running = new_stream();
    CHECK(cudaHostAlloc(&gate, sizeof *gate, cudaHostAllocMapped));
    *gate = 0;
    CHECK(cuStreamWaitValue32(held, (CUdeviceptr)gate, 1, CU_STREAM_WAIT_VALUE_EQ));
    launch_innocents(cells + 1, held);
    guilty<<<1, 1, 0, running>>>(cells, 10 * MILLISECOND, faulty()); // CULPRIT
    usleep(600000);
    __atomic_store_n(gate, 1, __ATOMIC_RELEASE);
    print_cells(cells);
}

/* Both kernels have run before in these shapes: nothing tells them apart. */
// expect busy busy+memory: confidence=likely most=likely also=innocent alone=yes
static void busy()
{
    unsigned *cells = prepare();
    cudaStream_t other = new_stream(), failing = new_stream();
    for (bool last : {false, true}) {
        innocent<<<1, 1, 0, other>>>(cells + 1, last ? 300 * MILLISECOND : 0);
        guilty<<<1, 1, 0, failing>>>(cells, 10 * MILLISECOND, last && faulty()); // CULPRIT
        print_cells(cells);
    }
}

/* An assert does not stop the other stream, whose kernel may finish before the error shows. */
// expect busy_assert: kernel=asserting error=assert confidence=likely
static void busy_assert()
{
    unsigned *cells = prepare();
    cudaStream_t other = new_stream(), failing = new_stream();
    preload(asserting);
    launch_innocents(cells + 1, other);
    CHECK(cudaDeviceSynchronize());
    innocent<<<1, 1, 0, other>>>(cells + 1, 300 * MILLISECOND);
    asserting<<<1, 1, 0, failing>>>(cells, 10 * MILLISECOND, faulty()); // CULPRIT
    print_cells(cells);
}

// expect reused:
static void reused()
{
    unsigned *cells = prepare();
    for (int round = 0; round < 50; round++) {
        cudaStream_t stream = new_stream();
        launch_innocents(cells, stream, 2);
        CHECK(cudaStreamSynchronize(stream));
        CHECK(cudaStreamDestroy(stream));
    }
    cudaStream_t doomed = new_stream();
    guilty<<<1, 1, 0, doomed>>>(cells, 100 * MILLISECOND, faulty()); // CULPRIT
    launch_innocents(cells, doomed);
    CHECK(cudaStreamDestroy(doomed)); /* with its work still pending */
    launch_innocents(cells + 1, new_stream());
    print_cells(cells);
}

// expect cooperative:
static void cooperative()
{
    unsigned *cells = prepare();
    uint64_t ns = MILLISECOND;
    bool fail = faulty();
    void *arguments[] = {&cells, &ns, &fail};
    launch_innocents(cells, nullptr);
    CHECK(cudaLaunchCooperativeKernel((void *)guilty, 1, 1, arguments)); // CULPRIT
    launch_innocents(cells, nullptr);
    print_cells(cells);
}

int main(int, char **argv)
{
    return run_scenarios(argv, {{"event_wait", event_wait},
                                {"before_legacy", before_legacy},
                                {"on_legacy", on_legacy},
                                {"host_function", host_function},
                                {"value_wait", value_wait},
                                {"busy", busy},
                                {"busy_assert", busy_assert},
                                {"reused", reused},
                                {"cooperative", cooperative}});
}
