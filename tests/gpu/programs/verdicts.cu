/* Faults in which an innocent launch is easily blamed, and what the driver records of a fault. */
// nvcc: -lineinfo
#include "scenario.h"

#include <sys/mman.h>
#include <sys/wait.h>
#include <thread>

/* The store is its last act, so its thread ends before the error is known. */
__global__ void last_store(unsigned *cell)
{
    *cell = 1;
}

static unsigned *misaligned(unsigned *cells)
{
    return (unsigned *)((char *)cells + 1);
}

static unsigned *prepare_last_store()
{
    srand(getpid());
    unsigned *cells = prepare();
    last_store<<<1, 1>>>(cells);
    CHECK(cudaDeviceSynchronize());
    return cells;
}

/* While a large process forks, the watcher's queries are slow for no fault's sake. */
// expect *: user=unprivileged
// expect forking* streams*: kernel=last_store error=misaligned confidence=range repeat=15
// expect forking forking+unexamined forking+page forking+page+unexamined:
// expect forking+page*: error=illegal-address
static void forking()
{
    constexpr size_t size = 2048 * MEBIBYTE;
    unsigned *cells = prepare_last_store();
    char *pages =
        (char *)mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(pages, size, MADV_NOHUGEPAGE);
    for (size_t at = 0; at < size; at += 4096)
        pages[at] = 1;
    for (int count = 6 + rand() % 20; count; count--)
        innocent<<<1, 1>>>(cells + 2, MILLISECOND);
    last_store<<<1, 1>>>(has_option("page") ? cells + (1L << 36) : misaligned(cells)); // CULPRIT
    innocent<<<1, 1>>>(cells + 2, MILLISECOND);
    std::thread other([] {
        usleep(2000);
        if (!fork())
            _exit(0);
    });
    if (rand() % 2)
        other.join();
    CHECK(cudaDeviceSynchronize());
}

// expect streams streams+unexamined streams+page streams+page+unexamined:
// expect streams+page*: error=illegal-address
static void streams()
{
    constexpr int STREAMS = 40;
    unsigned *cells = prepare_last_store();
    unsigned *bad = has_option("page") ? cells + (1L << 36) : misaligned(cells);
    cudaStream_t all[STREAMS];
    for (cudaStream_t &stream : all)
        stream = new_stream();
    for (int round = 0, own = rand() % STREAMS; round < 12; round++) {
        for (int i = 0; i < STREAMS; i++) {
            uint64_t ns = (i == own ? 100 : rand() % 8 ? 200 : 9000) * MICROSECOND;
            if (round == 6 && i == own)
                last_store<<<1, 1, 0, all[i]>>>(bad); // CULPRIT
            else
                innocent<<<1, 1, 0, all[i]>>>(cells + 2, ns);
        }
    }
    CHECK(cudaDeviceSynchronize());
}

__device__ __noinline__ int descend(int depth, volatile int *above)
{
    volatile int frame[32];
    frame[depth & 31] = depth;
    return depth ? descend(depth - 1, frame) + frame[depth & 31] + *above : 0;
}

__global__ void deep(int *data)
{
    data[2] = descend(60 + data[3], data);
}

__global__ void allocating(int *data, size_t size)
{
    char *bytes = (char *)malloc(size);
    bytes[size - 1] = data[0];
    data[3] = bytes[size - 1];
    free(bytes);
}

__global__ void gather(int *data, const long *indices)
{
    data[64 + threadIdx.x] = data[128 + indices[threadIdx.x]];
}

/* The first node is correct, but only under a limit that the program raised. */
// expect limit+stack limit+heap: kernel=gather error=illegal-address confidence=likely
// expect limit+stack limit+heap: rerun=reproduced outlier=1099511627776@7
static void limit()
{
    if (has_option("stack"))
        CHECK(cudaDeviceSetLimit(cudaLimitStackSize, 16384));
    else
        CHECK(cudaDeviceSetLimit(cudaLimitMallocHeapSize, 128 * MEBIBYTE));
    int *data;
    long *indices, values[32] = {};
    CHECK(cudaMalloc(&data, MEBIBYTE));
    CHECK(cudaMemset(data, 0, MEBIBYTE));
    CHECK(cudaMalloc(&indices, sizeof values));
    cudaStream_t stream = new_stream(cudaStreamDefault);
    cudaGraph_t graph;
    cudaGraphExec_t exec;
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    if (has_option("stack"))
        deep<<<1, 1, 0, stream>>>(data);
    else
        allocating<<<1, 1, 0, stream>>>(data, 32 * MEBIBYTE);
    gather<<<1, 32, 0, stream>>>(data, indices); // CAPTURED
    CHECK(cudaStreamEndCapture(stream, &graph));
    CHECK(cudaGraphInstantiate(&exec, graph, 0));
    for (int turn = 0; turn < 3; turn++) {
        values[7] = turn == 2 ? 1L << 40 : 0;
        CHECK(cudaMemcpy(indices, values, sizeof values, cudaMemcpyHostToDevice));
        CHECK(cudaGraphLaunch(exec, stream)); // CULPRIT
        CHECK(cudaStreamSynchronize(stream));
    }
}

// expect shared: kernel=tile error=illegal-address rerun=reproduced access=shared
// expect shared: hint=80,000
__global__ void tile(unsigned *cells, int row)
{
    extern __shared__ unsigned rows[];
    rows[row] = 1; // INSTRUCTION
    __syncthreads();
    cells[0] = rows[cells[1]];
}

static void shared()
{
    unsigned *cells = new_cells();
    tile<<<1, 1, 256>>>(cells, 1);
    tile<<<1, 1, 256>>>(cells, 20000); // CULPRIT
    CHECK(cudaDeviceSynchronize());
}

// expect stack: kernel=deep error=illegal-address access=stack
static void stack()
{
    deep<<<1, 1>>>((int *)new_cells()); // CULPRIT
    CHECK(cudaDeviceSynchronize());
}

int main(int, char **argv)
{
    return run_scenarios(argv, {{"forking", forking},
                                {"streams", streams},
                                {"limit", limit},
                                {"shared", shared},
                                {"stack", stack}});
}
