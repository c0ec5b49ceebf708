/* Faults whose memory is read and whose kernels are run again. */
// nvcc: -lineinfo
#include "scenario.h"

#include <cooperative_groups.h>
#include <sys/wait.h>
#include <vector>

constexpr int COUNT = 1024;
constexpr long TABLE = 1000;
constexpr long FAR = 1L << 42;

__device__ __forceinline__ float fetch(const float *table, long index)
{
    return table[index]; // INSTRUCTION
}

__global__ void gather(float *out, const float *table, const long *indices, long size, bool checks)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    assert(!checks || (indices[i] >= 0 && indices[i] < size));
    out[i] = fetch(table, indices[i]); // INLINED
}

__global__ void number(long *indices, const long *shifts, int layer)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    indices[i] = i % TABLE + (i == 717 ? shifts[layer] : 0);
}

__global__ void scale(float *out, const float *in)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    out[i] = out[i + COUNT] = in[i] + 1.5f;
}

template <typename T> static T *on_gpu(size_t count)
{
    T *buffer;
    CHECK(cudaMalloc(&buffer, count * sizeof(T)));
    CHECK(cudaMemset(buffer, 0, count * sizeof(T)));
    return buffer;
}

static void fill(long *indices, long odd_one)
{
    std::vector<long> values(COUNT);
    for (int i = 0; i < COUNT; i++)
        values[i] = i == 717 ? odd_one : i % TABLE;
    CHECK(cudaMemcpy(indices, values.data(), COUNT * sizeof(long), cudaMemcpyDefault));
}

static void finish()
{
    cudaError_t result = cudaDeviceSynchronize();
    if (wait(nullptr) != -1)
        exit(1);
    CHECK(result);
}

static long *virtual_memory(CUmemAllocationHandleType type)
{
    constexpr size_t size = 2 * MEBIBYTE;
    CUmemAllocationProp properties = {
        CU_MEM_ALLOCATION_TYPE_PINNED, type, {CU_MEM_LOCATION_TYPE_DEVICE}};
    CUmemAccessDesc access = {properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    CUmemGenericAllocationHandle physical;
    CUdeviceptr address;
    CHECK(cuMemCreate(&physical, size, &properties, 0));
    CHECK(cuMemAddressReserve(&address, size, 0, 0, 0));
    CHECK(cuMemMap(address, size, 0, physical, 0));
    CHECK(cuMemRelease(physical));
    CHECK(cuMemSetAccess(address, size, &access, 1));
    return (long *)address;
}

static long *graphs_own_memory()
{
    long *indices;
    cudaStream_t stream = new_stream();
    cudaGraph_t graph;
    cudaGraphExec_t exec;
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    CHECK(cudaMallocAsync(&indices, COUNT * sizeof(long), stream));
    CHECK(cudaMemsetAsync(indices, 0, COUNT * sizeof(long), stream));
    CHECK(cudaStreamEndCapture(stream, &graph));
    CHECK(cudaGraphInstantiate(&exec, graph, 0));
    CHECK(cudaGraphLaunch(exec, stream));
    CHECK(cudaStreamSynchronize(stream));
    return indices;
}

__constant__ long constant_indices[COUNT];

static long *new_indices()
{
    long *indices = nullptr;
    if (has_option("graphs"))
        return graphs_own_memory();
    if (has_option("variable"))
        CHECK(cudaGetSymbolAddress((void **)&indices, constant_indices));
    if (has_option("virtual"))
        return virtual_memory(has_option("private") ? CU_MEM_HANDLE_TYPE_NONE
                                                    : CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR);
    if (has_option("pinned"))
        CHECK(cudaMallocHost(&indices, COUNT * sizeof(long)));
    if (has_option("pool"))
        CHECK(cudaMallocAsync(&indices, COUNT * sizeof(long), nullptr));
    return indices ? indices : on_gpu<long>(COUNT);
}

static void leave_free(size_t bytes)
{
    size_t free, total;
    CHECK(cudaMemGetInfo(&free, &total));
    char *rest;
    CHECK(cudaMalloc(&rest, free - bytes));
}

// expect *: user=unprivileged
// expect lookup*: kernel=gather error=assert
// expect lookup+address*: error=illegal-address
// expect lookup lookup+pinned lookup+virtual lookup+pool: rerun=reproduced outlier=1003@717
// expect lookup+virtual+private lookup+variable lookup+graphs: rerun=reproduced outlier=1003@717
// expect lookup+confined: rerun=reproduced outlier=1003@717
// expect lookup+large: rerun=reproduced outlier=1003@717 alone=yes
// expect lookup+address: verdict=replayed rerun=reproduced outlier=4398046511104@717
// expect lookup+address: lines=yes inlined=yes access=page
// expect lookup+tight: verdict=hindered outlier=1003@717 alone=yes
// expect lookup+address+murdered: verdict=hindered
static void lookup()
{
    preload(gather);
    float *out = on_gpu<float>(COUNT);
    float *table = on_gpu<float>(has_option("large") ? 1024 * MEBIBYTE : TABLE);
    long *indices = new_indices();
    fill(indices, has_option("address") ? FAR : TABLE + 3);
    if (has_option("tight"))
        leave_free(64 * MEBIBYTE);
    gather<<<COUNT / 256, 256>>>(out, table, indices, TABLE, !has_option("address")); // CULPRIT
    finish();
}

/* Each layer's indices lie where another layer's floats did, so most gathers fail when alone. */
// expect recycled recycled+address: kernel=gather node=252 replay=3 confidence=likely most=likely
// expect recycled recycled+address: rerun=reproduced
static void recycled()
{
    constexpr int LAYERS = 166;
    long *shifts = on_gpu<long>(LAYERS), *blocks[4];
    for (long *&block : blocks)
        block = on_gpu<long>(COUNT);
    float *table = on_gpu<float>(TABLE);
    cudaStream_t stream = new_stream(cudaStreamDefault);
    cudaGraph_t graph;
    cudaGraphExec_t exec;
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    CHECK(cudaMemsetAsync(table, 1, TABLE * sizeof(float), stream));
    for (int layer = 0; layer < LAYERS; layer++) {
        long *indices = blocks[layer % 4];
        float *out = (float *)blocks[(layer + 1) % 4];
        bool checks = !has_option("address");
        number<<<COUNT / 256, 256, 0, stream>>>(indices, shifts, layer);
        gather<<<COUNT / 256, 256, 0, stream>>>(out, table, indices, TABLE, checks); // CAPTURED
        scale<<<COUNT / 256, 256, 0, stream>>>((float *)indices, out);
    }
    CHECK(cudaMemcpyAsync(blocks[0], blocks[1], COUNT, cudaMemcpyDeviceToDevice, stream));
    CHECK(cudaStreamEndCapture(stream, &graph));
    CHECK(cudaGraphInstantiate(&exec, graph, 0));
    for (int turn = 1; turn <= 3; turn++) {
        long shift = turn < 3 ? 0 : has_option("address") ? FAR : TABLE;
        CHECK(cudaMemcpy(shifts + 83, &shift, sizeof shift, cudaMemcpyHostToDevice));
        CHECK(cudaGraphLaunch(exec, stream)); // CULPRIT
        finish();
    }
}

__global__ void chase(long **table)
{
    *(volatile long *)(*table[3]) = 1;
}

// expect indirect: kernel=chase error=illegal-address rerun=reproduced
static void indirect()
{
    long **table = on_gpu<long *>(4), *target = on_gpu<long>(MEBIBYTE), address = 0x800;
    CHECK(cudaMemcpy(target, &address, sizeof address, cudaMemcpyHostToDevice));
    CHECK(cudaMemcpy(table + 3, &target, sizeof target, cudaMemcpyHostToDevice));
    chase<<<1, 1>>>(table); // CULPRIT
    finish();
}

__global__ void count_down(int *left)
{
    if (--*left == 0) {
        __threadfence_system();
        __trap();
    }
}

// expect heals: kernel=count_down error=trap rerun=passed
static void heals()
{
    int *left = on_gpu<int>(1), one = 1;
    CHECK(cudaMemcpy(left, &one, sizeof one, cudaMemcpyHostToDevice));
    count_down<<<1, 1>>>(left); // CULPRIT
    finish();
}

// expect cluster cluster+captured: kernel=in_cluster error=trap rerun=reproduced lines=yes
/* It fails only if it is launched with its cluster and all its shared memory. */
__global__ void in_cluster()
{
    unsigned shared_bytes, blocks = 2;
    asm("mov.u32 %0, %%dynamic_smem_size;" : "=r"(shared_bytes));
#if __CUDA_ARCH__ >= 900
    blocks = cooperative_groups::this_cluster().num_blocks();
#endif
    if (blocks == 2 && shared_bytes == 60000)
        __trap(); // INSTRUCTION
}

static void cluster()
{
    int has_clusters = 0;
    CHECK(cudaDeviceGetAttribute(&has_clusters, cudaDevAttrClusterLaunch, 0));
    if (!has_clusters)
        skip("the GPU has no clusters");
    CHECK(cudaFuncSetAttribute(in_cluster, cudaFuncAttributeMaxDynamicSharedMemorySize, 60000));
    cudaLaunchAttribute pair = {cudaLaunchAttributeClusterDimension};
    pair.val.clusterDim = {2, 1, 1};
    cudaLaunchConfig_t config = {64, 32, 60000, new_stream(), &pair, 1};
    cudaGraph_t graph;
    cudaGraphExec_t exec;
    if (has_option("captured"))
        CHECK(cudaStreamBeginCapture(config.stream, cudaStreamCaptureModeGlobal));
    CHECK(cudaLaunchKernelEx(&config, in_cluster)); // CULPRIT
    if (has_option("captured")) {
        CHECK(cudaStreamEndCapture(config.stream, &graph));
        CHECK(cudaGraphInstantiate(&exec, graph, 0));
        CHECK(cudaGraphLaunch(exec, config.stream)); // CULPRIT
    }
    finish();
}

__global__ void await_flag(volatile unsigned *flag)
{
    for (uint64_t start = gpu_time(); !*flag && gpu_time() - start < 8000 * MILLISECOND;)
        ;
}

__global__ void trapping(uint64_t ns, bool traps)
{
    busy_wait(ns);
    if (traps)
        __trap();
}

/* Each kernel has run before, so that only running them again tells them apart. */
// expect pair*: confidence=likely most=likely rerun=reproduced alone=yes
// expect pair+trap pair+trap+waiting: kernel=trapping error=trap
// expect pair+store: kernel=guilty error=illegal-address
static void pair()
{
    unsigned *cells = prepare();
    cudaStream_t one = new_stream(), other = new_stream();
    for (bool fails : {false, true}) {
        CHECK(cudaMemset(cells + 2, !fails, sizeof *cells));
        finish();
        if (has_option("waiting"))
            await_flag<<<1, 1, 0, other>>>(cells + 2);
        else
            innocent<<<1, 1, 0, other>>>(cells + 1, 200 * MILLISECOND);
        if (has_option("trap"))
            trapping<<<1, 1, 0, one>>>(20 * MILLISECOND, fails); // CULPRIT
        else
            guilty<<<1, 1, 0, one>>>(cells, 20 * MILLISECOND, fails); // CULPRIT
        finish();
    }
}

int main(int, char **argv)
{
    return run_scenarios(argv, {{"lookup", lookup},
                                {"recycled", recycled},
                                {"indirect", indirect},
                                {"heals", heals},
                                {"cluster", cluster},
                                {"pair", pair}});
}
