/*
 * Work on the legacy stream is ordered with that on every blocking stream, but a call that enqueues
 * nothing orders nothing. This prints which calls hold other streams up, which gtrace must not
 * change.
 */
#include "scenario.h"

constexpr uint64_t PATIENCE = 200 * MILLISECOND;
constexpr uint64_t A_WHILE = 10 * MILLISECOND;

static struct Gate {
    volatile unsigned is_open, was_opened;
} * gate;

__global__ void wait_at(Gate *gate)
{
    for (uint64_t start = gpu_time(); !gate->is_open && gpu_time() - start < PATIENCE;)
        ;
    gate->was_opened = gate->is_open;
}

__global__ void unlock(Gate *gate)
{
    gate->is_open = 1;
    __threadfence_system();
}

static unsigned *cells;
static char *pinned, pageable[64];
static CUdeviceptr memory, managed;
static cudaStream_t elsewhere;
static cudaEvent_t unrecorded, finished, running_elsewhere, running_here;
static cudaGraphExec_t no_nodes, empty_node, disabled_node, one_kernel;

static int copy_rows(cudaStream_t stream, size_t width, size_t height)
{
    CUDA_MEMCPY2D copy = {};
    copy.srcMemoryType = copy.dstMemoryType = CU_MEMORYTYPE_DEVICE;
    copy.srcDevice = memory;
    copy.dstDevice = memory + 1024;
    copy.srcPitch = copy.dstPitch = 64;
    copy.WidthInBytes = width;
    copy.Height = height;
    return cuMemcpy2DAsync(&copy, stream);
}

static int batch_memory_barrier(cudaStream_t stream)
{
    CUstreamBatchMemOpParams step = {};
    step.memoryBarrier.operation = CU_STREAM_MEM_OP_BARRIER;
    return cuStreamBatchMemOp(stream, 1, &step, 0);
}

#define CALL(name, call)                                                                           \
    {                                                                                              \
        name, [](cudaStream_t stream) { return (int)(call); }                                      \
    }

static const struct Call {
    const char *name;
    int (*make)(cudaStream_t stream);
} calls[] = {
    CALL("nothing", 0),
    CALL("copy", cuMemcpyDtoDAsync(memory, memory + 64, 4, stream)),
    CALL("copy of no bytes", cuMemcpyDtoDAsync(memory, memory + 64, 0, stream)),
    CALL("copy onto itself", cuMemcpyDtoDAsync(memory, memory, 4, stream)),
    CALL("upload of no bytes", cuMemcpyHtoDAsync(memory, pinned, 0, stream)),
    CALL("pageable upload", cuMemcpyHtoDAsync(memory, pageable, 4, stream)),
    CALL("pinned host copy", cudaMemcpyAsync(pinned, pinned + 8, 4, cudaMemcpyDefault, stream)),
    CALL("pageable host copy",
         cudaMemcpyAsync(pageable, pageable + 8, 4, cudaMemcpyDefault, stream)),
    CALL("copy of no rows", copy_rows(stream, 4, 0)),
    CALL("copy of empty rows", copy_rows(stream, 0, 4)),
    CALL("memset", cuMemsetD8Async(memory, 0, 4, stream)),
    CALL("memset of no bytes", cuMemsetD8Async(memory, 0, 0, stream)),
    CALL("memset of no rows", cuMemsetD2D8Async(memory, 64, 0, 4, 0, stream)),
    CALL("wait for an unrecorded event", cuStreamWaitEvent(stream, unrecorded, 0)),
    CALL("wait for a finished event", cuStreamWaitEvent(stream, finished, 0)),
    CALL("wait for another stream", cuStreamWaitEvent(stream, running_elsewhere, 0)),
    CALL("wait for the same stream", cuStreamWaitEvent(stream, running_here, 0)),
    CALL("wait for no semaphores", cuWaitExternalSemaphoresAsync(nullptr, nullptr, 0, stream)),
    CALL("wait for a value that is there", cuStreamWaitValue32(stream, memory + 2048, 0, 0)),
    CALL("write of a value", cuStreamWriteValue32(stream, memory, 0, 0)),
    CALL("batch of no steps", cuStreamBatchMemOp(stream, 0, nullptr, 0)),
    CALL("batch with a memory barrier", batch_memory_barrier(stream)),
    CALL("host function", cuLaunchHostFunc(
                              stream, [](void *) {}, nullptr)),
    CALL("graph", cuGraphLaunch(one_kernel, stream)),
    CALL("graph of no nodes", cuGraphLaunch(no_nodes, stream)),
    CALL("graph of an empty node", cuGraphLaunch(empty_node, stream)),
    CALL("graph of a disabled node", cuGraphLaunch(disabled_node, stream)),
    CALL("second upload of a graph", cuGraphUpload(one_kernel, stream)),
    CALL("prefetch",
         cuMemPrefetchAsync_v2(managed, 4096, {CU_MEM_LOCATION_TYPE_DEVICE}, 0, stream)),
    CALL("prefetch of no bytes",
         cuMemPrefetchAsync_v2(managed, 0, {CU_MEM_LOCATION_TYPE_DEVICE}, 0, stream)),
    CALL("attachment", cuStreamAttachMemAsync(stream, managed, 0, CU_MEM_ATTACH_GLOBAL)),
};

static cudaGraphExec_t instantiate(cudaGraph_t graph)
{
    cudaGraphExec_t executable;
    CHECK(cudaGraphInstantiate(&executable, graph));
    CHECK(cudaGraphLaunch(executable, elsewhere));
    return executable;
}

static void make_graphs()
{
    cudaGraph_t graph;
    cudaGraphNode_t node;
    CHECK(cudaGraphCreate(&graph, 0));
    no_nodes = instantiate(graph);
    CHECK(cudaGraphAddEmptyNode(&node, graph, nullptr, 0));
    empty_node = instantiate(graph);

    size_t count = 1;
    CHECK(cudaStreamBeginCapture(elsewhere, cudaStreamCaptureModeGlobal));
    innocent<<<1, 1, 0, elsewhere>>>(cells, 0);
    CHECK(cudaStreamEndCapture(elsewhere, &graph));
    CHECK(cudaGraphGetNodes(graph, &node, &count));
    one_kernel = instantiate(graph);
    disabled_node = instantiate(graph);
    CHECK(cudaGraphNodeSetEnabled(disabled_node, node, false));
}

static void set_up()
{
    cells = prepare();
    preload(wait_at);
    preload(unlock);
    CHECK(cudaHostAlloc(&gate, sizeof *gate, 0));
    CHECK(cudaHostAlloc(&pinned, 64, 0));
    CHECK(cuMemAlloc(&memory, 4096));
    CHECK(cuMemsetD8(memory, 0, 4096));
    CHECK(cuMemAllocManaged(&managed, 4096, CU_MEM_ATTACH_GLOBAL));
    elsewhere = new_stream();
    for (cudaEvent_t *event : {&unrecorded, &finished, &running_elsewhere, &running_here})
        CHECK(cudaEventCreateWithFlags(event, cudaEventDisableTiming));
    CHECK(cudaEventRecord(finished, elsewhere));
    make_graphs();
}

/* The gate stands on one stream, and the call is then made on the other. */
static void try_calls(cudaStream_t gated, cudaStream_t called, void (*open_gate)(cudaStream_t))
{
    for (const Call &call : calls) {
        CHECK(cudaDeviceSynchronize());
        gate->is_open = 0;
        innocent<<<1, 1, 0, elsewhere>>>(cells, A_WHILE);
        CHECK(cudaEventRecord(running_elsewhere, elsewhere));
        innocent<<<1, 1, 0, called>>>(cells + 1, A_WHILE);
        CHECK(cudaEventRecord(running_here, called));
        wait_at<<<1, 1, 0, gated>>>(gate);
        int result = call.make(called);
        open_gate(called);
        CHECK(cudaDeviceSynchronize());
        printf("%s: result %d, %s\n", call.name, result, gate->was_opened ? "passes" : "waits");
    }
}

// expect between+healthy between+healthy+memory between+healthy+marked: alone=yes
// expect between+healthy+confined: alone=yes
static void between()
{
    set_up();
    static cudaStream_t other = new_stream(cudaStreamDefault);
    try_calls(new_stream(cudaStreamDefault), cudaStreamLegacy,
              [](cudaStream_t) { unlock<<<1, 1, 0, other>>>(gate); });
}

// expect behind+healthy: alone=yes
static void behind()
{
    set_up();
    try_calls(cudaStreamLegacy, new_stream(cudaStreamDefault), [](cudaStream_t called) {
        CHECK(cudaStreamSynchronize(called));
        gate->is_open = 1;
    });
}

int main(int, char **argv)
{
    return run_scenarios(argv, {{"between", between}, {"behind", behind}});
}
