/*
 * What the CUDA test programs share. A program is run as "PROGRAM SCENARIO [OPTION...]". With the
 * option "healthy" a scenario does the same work without its fault, and the scenario "all" runs
 * each in turn. Every kernel ends by itself.
 */
#ifndef GTRACE_TESTS_SCENARIO_H
#define GTRACE_TESTS_SCENARIO_H

#include <cassert>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <cuda.h>
#include <cuda_runtime.h>
#include <initializer_list>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

constexpr uint64_t MICROSECOND = 1000;
constexpr uint64_t MILLISECOND = 1000 * MICROSECOND;
constexpr size_t MEBIBYTE = 1 << 20;
constexpr int CELL_COUNT = 8;

struct Scenario {
    const char *name;
    void (*run)();
};

static char **options;

static inline bool has_option(const char *name)
{
    for (char **option = options; *option; option++)
        if (strcmp(*option, name) == 0)
            return true;
    return false;
}

static inline bool faulty()
{
    return !has_option("healthy");
}

[[noreturn]] static inline void skip(const char *reason)
{
    printf("skip: %s\n", reason);
    exit(77);
}

/* By default no exit handler runs, so the trace holds only what was written before the error. */
static void (*exit_on_error)(int) = _exit;

static inline void check_result(int result, const char *call)
{
    if (result == 0)
        return;
    fflush(stdout);
    fprintf(stderr, "program: error %d from %s\n", result, call);
    exit_on_error(3);
}

#define CHECK(call) check_result((int)(call), #call)

__device__ inline uint64_t gpu_time()
{
    uint64_t ns;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(ns));
    return ns;
}

__device__ inline void busy_wait(uint64_t ns)
{
    for (uint64_t start = gpu_time(); gpu_time() - start < ns;)
        ;
}

/* No process can map this page, so it faults even where the GPU may read pageable memory. */
__device__ inline volatile unsigned *unmapped()
{
    return (volatile unsigned *)0x800;
}

/* The result depends on the order of the updates, so reordered work shows in the output. */
__device__ inline void update(unsigned *cell)
{
    *cell = *cell * 31 + 7;
}

__global__ void innocent(unsigned *cell, uint64_t ns)
{
    busy_wait(ns);
    update(cell);
}

__global__ void guilty(unsigned *cell, uint64_t ns, bool fail)
{
    busy_wait(ns);
    if (fail)
        *unmapped() = 1;
    *cell += 1000;
}

static inline unsigned *new_cells()
{
    unsigned *cells;
    CHECK(cudaMalloc(&cells, CELL_COUNT * sizeof *cells));
    CHECK(cudaMemset(cells, 0, CELL_COUNT * sizeof *cells));
    CHECK(cudaDeviceSynchronize());
    return cells;
}

/* Loading a kernel at its first launch can wait for running work and spoil a scenario's timing. */
template <typename Kernel> static void preload(Kernel kernel)
{
    cudaFuncAttributes attributes;
    CHECK(cudaFuncGetAttributes(&attributes, kernel));
}

static inline unsigned *prepare()
{
    preload(innocent);
    preload(guilty);
    return new_cells();
}

static inline cudaStream_t new_stream(unsigned flags = cudaStreamNonBlocking)
{
    cudaStream_t stream;
    CHECK(cudaStreamCreateWithFlags(&stream, flags));
    return stream;
}

static inline void order_streams(cudaStream_t first, cudaStream_t then)
{
    cudaEvent_t event;
    CHECK(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
    CHECK(cudaEventRecord(event, first));
    CHECK(cudaStreamWaitEvent(then, event));
}

static inline void launch_innocents(unsigned *cell, cudaStream_t stream, int count = 5)
{
    for (int i = 0; i < count; i++)
        innocent<<<1, 1, 0, stream>>>(cell, 50 * MICROSECOND);
}

static inline void print_cells(const unsigned *cells)
{
    unsigned values[CELL_COUNT];
    CHECK(cudaDeviceSynchronize());
    CHECK(cudaGetLastError());
    CHECK(cudaMemcpy(values, cells, sizeof values, cudaMemcpyDeviceToHost));
    for (unsigned value : values)
        printf(" %u", value);
    printf("\n");
}

/* Kills the process at a call that could set the clock, or that opens its GPU memory to others. */
static inline void confine()
{
    constexpr unsigned DRIVERS_SHARE_CALL = 0x4635;
    sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_adjtimex, 6, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_clock_adjtime, 5, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_ioctl, 0, 3),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, args[1])),
        BPF_STMT(BPF_ALU | BPF_AND | BPF_K, 0xffff),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, DRIVERS_SHARE_CALL, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
    };
    sock_fprog filter = {sizeof rules / sizeof *rules, rules};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter)) {
        puts("skip: no system-call filter can be set");
        exit(77);
    }
}

static inline int run_scenarios(char **argv, std::initializer_list<Scenario> scenarios)
{
    bool found = false;
    for (const Scenario &scenario : scenarios) {
        if (!argv[1] || (strcmp(argv[1], scenario.name) != 0 && strcmp(argv[1], "all") != 0))
            continue;
        found = true;
        options = argv + 2;
        if (has_option("confined"))
            confine();
        printf("%s\n", scenario.name);
        scenario.run();
    }
    if (found && !faulty())
        return system("env -u CUDA_INJECTION64_PATH nvidia-smi --format=csv,noheader "
                      "--query-compute-apps=pid,used_memory >&2");
    if (found)
        return 0;
    fprintf(stderr, "usage: %s SCENARIO [OPTION...]\nscenarios:", argv[0]);
    for (const Scenario &scenario : scenarios)
        fprintf(stderr, " %s", scenario.name);
    fprintf(stderr, "\n");
    return 2;
}

#endif
