/* Healthy programs that markers can disturb. Each prints what it would notice. */
#include "scenario.h"

#include <algorithm>
#include <chrono>
#include <random>
#include <vector>

/* Gives up after a while, so a deadlock shows in the output and hangs nothing. */
__global__ void await(volatile unsigned *flag, unsigned wanted, unsigned *gave_up)
{
    for (uint64_t start = gpu_time(); threadIdx.x == 0 && *flag < wanted;) {
        if (gpu_time() - start > 500 * MILLISECOND) {
            *gave_up = 1;
            break;
        }
    }
    __syncthreads();
}

__global__ void meet(unsigned *arrived, unsigned wanted, unsigned *gave_up)
{
    atomicAdd(arrived, 1);
    for (uint64_t start = gpu_time(); *(volatile unsigned *)arrived < wanted && !*gave_up;)
        if (gpu_time() - start > 500 * MILLISECOND)
            *gave_up = 1;
}

__global__ void put(unsigned *cell, unsigned value)
{
    *cell = value;
}

__global__ void occupy(uint64_t ns)
{
    busy_wait(ns);
}

static unsigned *prepare_all()
{
    preload(await);
    preload(meet);
    preload(put);
    preload(occupy);
    return prepare();
}

template <typename Work> static cudaGraph_t capture(cudaStream_t stream, Work work)
{
    cudaGraph_t graph;
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    work();
    CHECK(cudaStreamEndCapture(stream, &graph));
    return graph;
}

static cudaGraph_t chain(unsigned *cell, cudaStream_t stream, int length)
{
    return capture(stream, [&] {
        for (int i = 0; i < length; i++)
            innocent<<<1, 1, 0, stream>>>(cell, 0);
    });
}

static cudaGraphExec_t instantiate(cudaGraph_t graph, unsigned long long flags = 0)
{
    cudaGraphExec_t exec;
    CHECK(cudaGraphInstantiate(&exec, graph, flags));
    return exec;
}

static double replay_ms(cudaGraphExec_t exec, cudaStream_t stream)
{
    auto start = std::chrono::steady_clock::now();
    CHECK(cudaGraphLaunch(exec, stream));
    CHECK(cudaStreamSynchronize(stream));
    return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start)
        .count();
}

/* The best of a few, since only a delay that always comes is gtrace's. */
static void print_speed(cudaGraphExec_t exec, cudaStream_t stream, double limit_ms)
{
    double best = replay_ms(exec, stream);
    for (int i = 0; i < 4; i++)
        best = std::min(best, replay_ms(exec, stream));
    fprintf(stderr, "a replay took %.2f ms\n", best);
    printf(" %s\n", best < limit_ms ? "prompt" : "delayed");
}

static int multiprocessors()
{
    int count;
    CHECK(cudaDeviceGetAttribute(&count, cudaDevAttrMultiProcessorCount, 0));
    return count;
}

static cudaStream_t green_stream()
{
    CUdevResource all, part;
    CUdevResourceDesc description;
    CUgreenCtx green;
    CUcontext context;
    unsigned groups = 1;
    CHECK(cuDeviceGetDevResource(0, &all, CU_DEV_RESOURCE_TYPE_SM));
    CHECK(cuDevSmResourceSplitByCount(&part, &groups, &all, nullptr, 0, 16));
    CHECK(cuDevResourceGenerateDesc(&description, &part, 1));
    CHECK(cuGreenCtxCreate(&green, description, 0, CU_GREEN_CTX_DEFAULT_STREAM));
    CHECK(cuCtxFromGreenCtx(&context, green));
    CHECK(cuCtxPushCurrent(context));
    cudaStream_t stream = new_stream();
    CHECK(cuCtxPopCurrent(&context));
    return stream;
}

/* As XLA does: with new graphs, and then with ones that it has used before. */
// expect child_update+healthy child_update+healthy+marked:
static void child_update()
{
    unsigned *cells = prepare_all();
    cudaStream_t stream = new_stream();
    cudaGraph_t parent, children[3];
    cudaGraphNode_t node;
    for (unsigned i = 0; i < 3; i++)
        children[i] = capture(stream, [&] {
            CHECK(cudaMemsetAsync(cells, 0, sizeof *cells, stream));
            put<<<1, 1, 0, stream>>>(cells, i);
        });
    CHECK(cudaGraphCreate(&parent, 0));
    CHECK(cudaGraphAddChildGraphNode(&node, parent, nullptr, 0, children[0]));
    cudaGraphExec_t exec = instantiate(parent);
    for (int i : {1, 2, 0, 1, 2, 0}) {
        CHECK(cudaGraphExecChildGraphNodeSetParams(exec, node, children[i]));
        CHECK(cudaGraphLaunch(exec, stream));
        print_cells(cells);
    }
}

static cudaGraph_t side_by_side(unsigned *cells, unsigned value, cudaGraphNode_t (&nodes)[3])
{
    cudaGraph_t graph;
    CHECK(cudaGraphCreate(&graph, 0));
    for (int i = 0; i < 2; i++, cells++, value++) {
        void *arguments[] = {&cells, &value};
        cudaKernelNodeParams launch = {(void *)put, dim3(1), dim3(1), 0, arguments, nullptr};
        CHECK(cudaGraphAddKernelNode(nodes + i, graph, nullptr, 0, &launch));
    }
    cudaMemsetParams fill = {cells, 0, value, sizeof *cells, 1, 1};
    CHECK(cudaGraphAddMemsetNode(nodes + 2, graph, nullptr, 0, &fill));
    return graph;
}

/* An update pairs last nodes by their order, which an earlier instantiation must not change. */
// expect node_order+healthy node_order+healthy+marked:
static void node_order()
{
    unsigned *cells = prepare_all();
    cudaGraphNode_t nodes[3], others[3], roots[3], child;
    cudaGraph_t graph = side_by_side(cells, 10, nodes), parent;
    instantiate(graph);
    size_t count = 3;
    CHECK(cudaGraphGetRootNodes(graph, roots, &count));
    for (cudaGraphNode_t root : roots)
        printf(" %td", std::find(nodes, nodes + 3, root) - nodes);

    cudaGraphExecUpdateResultInfo info;
    cudaGraphExec_t exec = instantiate(graph);
    CHECK(cudaGraphExecUpdate(exec, side_by_side(cells, 20, others), &info));
    CHECK(cudaGraphNodeSetEnabled(exec, nodes[0], 0));
    CHECK(cudaGraphLaunch(exec, nullptr));
    print_cells(cells);

    /* A graph that was marked cannot become a child that is updated: see docs/attribution.md. */
    if (has_option("marked"))
        return;
    CHECK(cudaGraphCreate(&parent, 0));
    CHECK(cudaGraphAddChildGraphNode(&child, parent, nullptr, 0, graph));
    exec = instantiate(parent);
    CHECK(cudaGraphExecChildGraphNodeSetParams(exec, child, side_by_side(cells, 30, others)));
    CHECK(cudaGraphLaunch(exec, nullptr));
    print_cells(cells);
}

/* Each node writes its own cell. The same seed gives the same shape. */
static cudaGraph_t random_graph(unsigned seed, unsigned *cells, unsigned value)
{
    std::minstd_rand dice(seed);
    std::vector<cudaGraphNode_t> nodes;
    cudaGraph_t graph;
    CHECK(cudaGraphCreate(&graph, 0));
    for (size_t count = 1 + seed % CELL_COUNT; nodes.size() < count; cells++, value++) {
        std::vector<cudaGraphNode_t> after = nodes;
        std::shuffle(after.begin(), after.end(), dice);
        after.resize(std::min<size_t>(after.size(), dice() % 5 ? 1 + dice() % 3 : 0));
        void *arguments[] = {&cells, &value};
        cudaKernelNodeParams launch = {(void *)put, dim3(1), dim3(1), 0, arguments, nullptr};
        cudaMemsetParams fill = {cells, 0, value, sizeof *cells, 1, 1};
        cudaGraphNode_t *node = &nodes.emplace_back();
        CHECK(dice() % 3 ? cudaGraphAddKernelNode(node, graph, after.data(), after.size(), &launch)
                         : cudaGraphAddMemsetNode(node, graph, after.data(), after.size(), &fill));
    }
    return graph;
}

static void print_orders(cudaGraph_t graph)
{
    cudaGraphNode_t nodes[CELL_COUNT], roots[CELL_COUNT], from[64], to[64];
    size_t count = CELL_COUNT, root_count = CELL_COUNT, edges = 64;
    auto place = [&](cudaGraphNode_t node) {
        return std::find(nodes, nodes + count, node) - nodes;
    };
    CHECK(cudaGraphGetNodes(graph, nodes, &count));
    CHECK(cudaGraphGetRootNodes(graph, roots, &root_count));
#if CUDART_VERSION >= 13000
    CHECK(cudaGraphGetEdges(graph, from, to, nullptr, &edges));
#else
    CHECK(cudaGraphGetEdges(graph, from, to, &edges));
#endif
    printf(" %zu nodes, roots ", count);
    for (size_t i = 0; i < root_count; i++)
        printf("%td", place(roots[i]));
    for (size_t i = 0; i < edges; i++)
        printf(" %td>%td", place(from[i]), place(to[i]));
}

/* A graph that has been instantiated is as it was, and so is a child that has. */
// expect random_graphs+healthy random_graphs+healthy+marked:
static void random_graphs()
{
    unsigned *cells = prepare_all();
    for (unsigned seed = 1; seed <= 200; seed++) {
        cudaGraph_t first = random_graph(seed, cells, 10), second = random_graph(seed, cells, 20);
        cudaGraphExec_t exec = instantiate(first);
        cudaGraphExecUpdateResultInfo info;
        int updated = cudaGraphExecUpdate(exec, second, &info);
        updated |= cudaGraphExecUpdate(exec, first, &info);
        print_orders(first);

        cudaGraph_t parent;
        cudaGraphNode_t child;
        CHECK(cudaGraphCreate(&parent, 0));
        cudaGraph_t inner = random_graph(seed, cells, 30);
        CHECK(cudaGraphAddChildGraphNode(&child, parent, nullptr, 0, inner));
        cudaGraphExec_t outer = instantiate(parent);
        CHECK(cudaGraphExecDestroy(instantiate(inner)));
        printf(", updates %d %d:", updated,
               cudaGraphExecChildGraphNodeSetParams(outer, child, inner));
        cudaGetLastError();
        CHECK(cudaGraphLaunch(outer, nullptr));
        print_cells(cells);
        CHECK(cudaGraphLaunch(exec, nullptr));
        print_cells(cells);
        CHECK(cudaGraphExecDestroy(exec));
        CHECK(cudaGraphExecDestroy(outer));
    }
}

// expect long_chain+healthy:
// expect long_chain+healthy+marked: extra_mib=80
static void long_chain()
{
    unsigned *cells = prepare_all();
    cudaStream_t stream = new_stream();
    CHECK(cudaGraphLaunch(instantiate(chain(cells, stream, 20000)), stream));
    print_cells(cells);
}

// expect full_gpu+healthy full_gpu+healthy+marked: alone=yes
static void full_gpu()
{
    unsigned *cells = prepare_all();
    cudaStream_t stream = new_stream();
    cudaGraph_t graph = chain(cells, stream, 3000);
    void *room, *filler;
    CHECK(cudaMalloc(&room, 64 * MEBIBYTE));
    for (size_t size = 65536 * MEBIBYTE; size >= MEBIBYTE;)
        if (cudaMalloc(&filler, size) != cudaSuccess)
            size /= 2;
    CHECK(cudaFree(room));
    int fitted = 0;
    for (cudaGraphExec_t exec; fitted < 40 && !cudaGraphInstantiate(&exec, graph, 0); fitted++)
        if (cudaGraphLaunch(exec, stream) || cudaStreamSynchronize(stream))
            break;
    printf(" %d graphs fit\n", fitted);
}

/* A kernel holds every multiprocessor until a graph of one copy has run. */
// expect awaited_copy+healthy awaited_copy+healthy+marked: alone=yes
static void awaited_copy()
{
    unsigned *cells = prepare_all(), *flags, *ones;
    cudaStream_t stream = new_stream();
    CHECK(cudaMalloc(&flags, MEBIBYTE));
    CHECK(cudaMemset(flags, 0, MEBIBYTE));
    CHECK(cudaMallocHost(&ones, MEBIBYTE));
    memset(ones, 1, MEBIBYTE);
    CHECK(cudaDeviceSynchronize());
    cudaGraphExec_t copy = instantiate(capture(stream, [&] {
        CHECK(cudaMemcpyAsync(flags, ones, MEBIBYTE, cudaMemcpyHostToDevice, stream));
    }));
    CHECK(cudaGraphUpload(copy, stream));
    CHECK(cudaStreamSynchronize(stream));
    await<<<2 * multiprocessors(), 1024, 0, new_stream()>>>(flags, 1, cells);
    usleep(5000);
    CHECK(cudaGraphLaunch(copy, stream));
    print_cells(cells);
}

/* A context's first launch is what a running kernel waits for. */
// expect late_context+healthy late_context+healthy+marked: alone=yes
static void late_context()
{
    unsigned *cells = prepare_all();
    cudaStream_t first = green_stream(), second = green_stream();
    await<<<1, 1, 0, first>>>(cells + 1, 1, cells);
    put<<<1, 1, 0, second>>>(cells + 1, 1);
    CHECK(cudaStreamSynchronize(first));
    CHECK(cudaStreamSynchronize(second));
    print_cells(cells);
}

// expect priority+healthy priority+healthy+marked: alone=yes
static void priority()
{
    unsigned *cells = prepare_all();
    cudaStream_t urgent, background = new_stream();
    CHECK(cudaStreamCreateWithPriority(&urgent, cudaStreamNonBlocking, -5));
    cudaGraphExec_t exec =
        instantiate(chain(cells, urgent, 20), cudaGraphInstantiateFlagUseNodePriority);
    for (int i = 0; i < 30; i++)
        occupy<<<400 * multiprocessors(), 1024, 0, background>>>(50 * MICROSECOND);
    print_speed(exec, urgent, 5);
    print_cells(cells);
}

// expect green_graph+healthy green_graph+healthy+marked: alone=yes
static void green_graph()
{
    unsigned *cells = prepare_all();
    cudaStream_t stream = green_stream();
    print_speed(instantiate(chain(cells, stream, 200)), stream, 0.7);
    print_cells(cells);
}

/* The graph is instantiated while another context than its kernels' is current. */
// expect other_context+healthy other_context+healthy+marked: alone=yes contexts=2
static void other_context()
{
    unsigned *cells = prepare_all();
    cudaStream_t stream = new_stream();
    cudaGraph_t graph = chain(cells, stream, 50);
    CUcontext other;
    CUgraphExec exec;
#if CUDA_VERSION >= 13000
    CHECK(cuCtxCreate(&other, nullptr, 0, 0));
#else
    CHECK(cuCtxCreate(&other, 0, 0));
#endif
    CHECK(cuGraphInstantiate(&exec, graph, 0));
    CHECK(cuCtxPopCurrent(&other));
    print_speed(exec, stream, 1);
    print_cells(cells);
}

/* Kernels that wait for each other, each on a stream that is made just before its launch. */
// expect many_streams+healthy many_streams+healthy+memory: alone=yes
// expect many_streams+healthy+memory+one_connection: alone=yes
static void many_streams()
{
    if (has_option("one_connection"))
        setenv("CUDA_DEVICE_MAX_CONNECTIONS", "1", 1);
    unsigned *cells = prepare_all();
    for (int i = 0; i < 16; i++)
        meet<<<1, 1, 0, new_stream()>>>(cells + 1, 16, cells);
    print_cells(cells);
}

int main(int, char **argv)
{
    return run_scenarios(argv, {{"child_update", child_update},
                                {"node_order", node_order},
                                {"random_graphs", random_graphs},
                                {"long_chain", long_chain},
                                {"full_gpu", full_gpu},
                                {"awaited_copy", awaited_copy},
                                {"late_context", late_context},
                                {"priority", priority},
                                {"green_graph", green_graph},
                                {"other_context", other_context},
                                {"many_streams", many_streams}});
}
