/* A node fails in each form of graph. The healthy twins print what the application can observe. */
#include "scenario.h"

#include <vector>

/* Fails from its failing_run-th run on. With 0 it never does, and does not count. */
__global__ void node(unsigned *cell, unsigned salt, unsigned *runs, unsigned failing_run)
{
    if (failing_run != 0 && ++*runs >= failing_run)
        *unmapped() = 1;
    *cell = *cell * 31 + salt;
}

struct Bench {
    unsigned *cells = prepare();
    unsigned *runs = cells + CELL_COUNT - 1;
    cudaStream_t stream = new_stream();
};

struct NodeLaunch {
    unsigned *cell;
    unsigned salt;
    unsigned *runs;
    unsigned failing_run;
    void *arguments[4] = {&cell, &salt, &runs, &failing_run};
    cudaKernelNodeParams params = {(void *)node, dim3(1), dim3(1), 0, arguments, nullptr};
};

static unsigned fail_on(unsigned run)
{
    return faulty() ? run : 1000000;
}

static void launch_nodes(Bench &b, unsigned count, unsigned failing_node, unsigned failing_run)
{
    for (unsigned number = 1; number <= count; number++) {
        unsigned run = number == failing_node ? fail_on(failing_run) : 0;
        node<<<1, 1, 0, b.stream>>>(b.cells, number, b.runs, run); // CAPTURED
    }
}

static void begin_capture(Bench &b)
{
    CHECK(cudaStreamBeginCapture(b.stream, cudaStreamCaptureModeGlobal));
}

static cudaGraph_t end_capture(Bench &b)
{
    cudaGraph_t graph;
    CHECK(cudaStreamEndCapture(b.stream, &graph));
    return graph;
}

static cudaGraph_t capture_chain(Bench &b, unsigned count, unsigned failing_node, unsigned run)
{
    begin_capture(b);
    launch_nodes(b, count, failing_node, run);
    return end_capture(b);
}

static std::vector<cudaGraphNode_t> nodes_of(cudaGraph_t graph)
{
    size_t count;
    CHECK(cudaGraphGetNodes(graph, nullptr, &count));
    std::vector<cudaGraphNode_t> nodes(count);
    CHECK(cudaGraphGetNodes(graph, nodes.data(), &count));
    return nodes;
}

static void print_shape(cudaGraph_t graph)
{
    size_t roots, edges;
    CHECK(cudaGraphGetRootNodes(graph, nullptr, &roots));
#if CUDART_VERSION >= 13000
    CHECK(cudaGraphGetEdges(graph, nullptr, nullptr, nullptr, &edges));
#else
    CHECK(cudaGraphGetEdges(graph, nullptr, nullptr, &edges));
#endif
    printf(" %zu nodes, %zu roots, %zu edges, types ", nodes_of(graph).size(), roots, edges);
    for (cudaGraphNode_t each : nodes_of(graph)) {
        cudaGraphNodeType type;
        CHECK(cudaGraphNodeGetType(each, &type));
        printf("%x", type);
    }
    printf("\n");
}

static cudaGraphExec_t instantiate(cudaGraph_t graph)
{
    cudaGraphExec_t exec;
    CHECK(cudaGraphInstantiate(&exec, graph, 0));
    print_shape(graph);
    return exec;
}

/* The launches around the replays are neighbours that must not be blamed. */
static void replay(Bench &b, cudaGraphExec_t exec, int times)
{
    launch_innocents(b.cells, b.stream);
    for (int i = 0; i < times; i++) {
        CHECK(cudaGraphLaunch(exec, b.stream)); // CULPRIT
        if (!has_option("queued"))
            CHECK(cudaStreamSynchronize(b.stream));
    }
    launch_innocents(b.cells, b.stream);
    print_cells(b.cells);
}

// expect *: kernel=^node error=illegal-address with=marked
// expect *unmarked: confidence=likely most=likely user=unprivileged
// expect all+healthy all+healthy+queued all+healthy+sparse all+healthy+memory all+healthy+timing:
// expect all+healthy+unmarked:
// expect long long+queued long+memory long+timing long+blocking: node=317 replay=7
// expect long+sparse long+unmarked: node=317 replay=7 confidence=likely most=likely
// expect long+off: confidence=range most=likely blame=replay
static void long_chain()
{
    Bench b;
    replay(b, instantiate(capture_chain(b, 500, 317, 7)), 12);
}

// expect cloned cloned+unmarked: node=4 replay=2
static void cloned()
{
    Bench b;
    cudaGraph_t original = capture_chain(b, 6, 4, 2), clone, late_clone;
    CHECK(cudaGraphClone(&clone, original));
    CHECK(cudaGraphDestroy(original));
    cudaGraphExec_t exec = instantiate(clone);
    CHECK(cudaGraphClone(&late_clone, clone));
    print_shape(late_clone);
    CHECK(cudaGraphDestroy(clone));
    replay(b, exec, 3);
}

// expect child: replay=2 confidence=likely most=likely
static void child()
{
    Bench b;
    cudaGraph_t inner = capture_chain(b, 6, 4, 2), outer = capture_chain(b, 1, 0, 0);
    cudaGraphNode_t first = nodes_of(outer)[0], nested, last;
    NodeLaunch launch = {b.cells, 99, b.runs, 0};
    CHECK(cudaGraphAddChildGraphNode(&nested, outer, &first, 1, inner));
    CHECK(cudaGraphAddKernelNode(&last, outer, &nested, 1, &launch.params));
    cudaGraphExec_t exec = instantiate(outer);
    CHECK(cudaGraphChildGraphNodeGetGraph(nested, &inner));
    print_shape(inner);
    replay(b, exec, 3);
}

// expect exec_update exec_update+unmarked: node=5
static void exec_update()
{
    Bench b;
    cudaGraphExec_t exec = instantiate(capture_chain(b, 8, 0, 0));
    replay(b, exec, 2);

    cudaGraphExecUpdateResultInfo info;
    cudaError_t refusal = cudaGraphExecUpdate(exec, capture_chain(b, 9, 0, 0), &info);
    printf(" another topology: error %d, result %d\n", refusal, info.result);
    cudaGetLastError();

    cudaGraph_t changed = capture_chain(b, 8, 5, 2);
    CHECK(cudaGraphExecUpdate(exec, changed, &info));
    print_shape(changed);
    replay(b, exec, 3);
}

// expect allocating: confidence=range blame=replay
static void allocating()
{
    Bench b;
    void *scratch;
    begin_capture(b);
    CHECK(cudaMallocAsync(&scratch, MEBIBYTE, b.stream));
    launch_nodes(b, 6, 4, 2);
    CHECK(cudaFreeAsync(scratch, b.stream));
    replay(b, instantiate(end_capture(b)), 3);
}

// expect forked forked+unmarked: replay=2
// expect forked+busy: replay=2 confidence=range most=likely alone=yes
static void forked()
{
    Bench b;
    cudaStream_t side = new_stream();
    begin_capture(b);
    launch_nodes(b, 2, 0, 0);
    order_streams(b.stream, side);
    innocent<<<1, 1, 0, b.stream>>>(b.cells, has_option("busy") ? 200 * MILLISECOND : 0);
    innocent<<<1, 1, 0, side>>>(b.cells + 1, 30 * MILLISECOND);
    node<<<1, 1, 0, side>>>(b.cells + 1, 1, b.runs, fail_on(2)); // CAPTURED
    order_streams(side, b.stream);
    launch_nodes(b, 2, 0, 0);
    replay(b, instantiate(end_capture(b)), 3);
}

// expect built built+unmarked: node=3 replay=2
static void built()
{
    Bench b;
    cudaGraph_t graph;
    cudaGraphNode_t clear, before, failing, after;
    cudaMemsetParams fill = {b.cells + 1, 0, 5, sizeof(unsigned), 1, 1};
    NodeLaunch good = {b.cells, 1, b.runs, 0}, bad = {b.cells, 2, b.runs, fail_on(2)};
    CHECK(cudaGraphCreate(&graph, 0));
    CHECK(cudaGraphAddMemsetNode(&clear, graph, nullptr, 0, &fill));
    CHECK(cudaGraphAddKernelNode(&before, graph, &clear, 1, &good.params));
    CHECK(cudaGraphAddKernelNode(&failing, graph, &before, 1, &bad.params)); // CAPTURED
    CHECK(cudaGraphAddKernelNode(&after, graph, &failing, 1, &good.params));
    replay(b, instantiate(graph), 3);
}

// expect node_update node_update+unmarked: node=3 replay=4
static void node_update()
{
    Bench b;
    cudaGraph_t graph;
    cudaGraphNode_t nodes[5];
    NodeLaunch good = {b.cells, 1, b.runs, 0}, bad = {b.cells, 2, b.runs, fail_on(2)};
    CHECK(cudaGraphCreate(&graph, 0));
    CHECK(cudaGraphAddKernelNode(nodes, graph, nullptr, 0, &good.params));
    for (int i = 1; i < 5; i++)
        CHECK(cudaGraphAddKernelNode(nodes + i, graph, nodes + i - 1, 1, &good.params)); // CAPTURED
    cudaGraphExec_t exec = instantiate(graph);
    replay(b, exec, 2);

    unsigned enabled;
    CHECK(cudaGraphNodeSetEnabled(exec, nodes[1], 0));
    CHECK(cudaGraphNodeGetEnabled(exec, nodes[1], &enabled));
    printf(" enabled: %u\n", enabled);
    CHECK(cudaGraphExecKernelNodeSetParams(exec, nodes[2], &bad.params)); // CAPTURED
    replay(b, exec, 3);
}

int main(int, char **argv)
{
    return run_scenarios(argv, {{"long", long_chain},
                                {"cloned", cloned},
                                {"child", child},
                                {"exec_update", exec_update},
                                {"allocating", allocating},
                                {"forked", forked},
                                {"built", built},
                                {"node_update", node_update}});
}
