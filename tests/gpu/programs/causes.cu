/* Failures whose cause the report must give: bad arguments, hangs, crashes, refused calls. */
#include "scenario.h"

#include <csetjmp>
#include <csignal>
#include <sys/mman.h>

struct Operands {
    int count;
    unsigned *target;
    const unsigned *source;
};

__global__ void add(unsigned *target, const unsigned *source)
{
    *target += *source;
}

__global__ void add_packed(Operands operands)
{
    for (int i = 0; i < operands.count; i++)
        operands.target[i] += operands.source[i];
}

/* Large enough to have pages of its own, which freeing unmaps. */
static unsigned *new_buffer()
{
    unsigned *buffer;
    preload(add);
    preload(add_packed);
    CHECK(cudaMalloc(&buffer, 64 * MEBIBYTE));
    return buffer;
}

static void add_good_then_bad(unsigned *cells, const unsigned *bad)
{
    const unsigned *good = cells + 1;
    for (const unsigned *source : {good, good, bad, good})
        add<<<1, 1>>>(cells, source); // CULPRIT
    print_cells(cells);
}

static unsigned *forbidden_page()
{
    /* Beside another unreadable mapping it would merge with that, and pass for the driver's. */
    constexpr size_t SIZE = 1 << 16;
    char *page =
        (char *)mmap(nullptr, 3 * SIZE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) + SIZE;
    CHECK(mprotect(page, SIZE, PROT_NONE));
    return (unsigned *)page;
}

// expect *: kernel=add error=illegal-address
// expect null: finding=null-pointer
static void null()
{
    add_good_then_bad(prepare(), nullptr);
}

// expect host: finding=host-pointer
static void host()
{
    unsigned *cells = prepare();
    add_good_then_bad(cells, forbidden_page());
}

// expect misaligned: finding=misaligned-pointer error=misaligned
static void misaligned()
{
    unsigned *cells = prepare();
    add_good_then_bad(cells, (unsigned *)((char *)cells + 6));
}

// expect freed: finding=freed-pointer
static void freed()
{
    unsigned *cells = prepare(), *buffer = new_buffer();
    CHECK(cudaFree(buffer)); // FINDING
    add_good_then_bad(cells, buffer + 1000);
}

/* The stale pointer is inside a struct, and is the evidence against one of two running kernels. */
// expect packed: finding=freed-pointer
// expect packed+busy: finding=freed-pointer confidence=likely most=likely also=innocent alone=yes
static void packed()
{
    unsigned *cells = prepare(), *buffer = new_buffer();
    cudaStream_t other = new_stream(), stream = new_stream();
    CHECK(cudaFree(buffer)); // FINDING
    if (has_option("busy"))
        innocent<<<1, 1, 0, other>>>(cells + 4, 300 * MILLISECOND);
    innocent<<<1, 1, 0, stream>>>(cells, 10 * MILLISECOND);
    add_packed<<<1, 1, 0, stream>>>({2, cells, buffer}); // CULPRIT
    print_cells(cells);
}

// expect hang: verdict=hang kernel=innocent
static void hang()
{
    unsigned *cells = prepare();
    innocent<<<1, 1>>>(cells, 5000 * MILLISECOND); // CULPRIT
    launch_innocents(cells, nullptr);
    print_cells(cells);
}

static void work_a_little()
{
    unsigned *cells = prepare();
    launch_innocents(cells, nullptr);
    print_cells(cells);
}

// expect abort: verdict=crash signal=SIGABRT
static void host_abort()
{
    work_a_little();
    abort();
}

// expect segv: verdict=crash signal=SIGSEGV
static void host_segv()
{
    work_a_little();
    *forbidden_page() = 1;
}

// expect recovered+healthy:
static void recovered()
{
    static sigjmp_buf resume;
    signal(SIGSEGV, [](int) { siglongjmp(resume, 1); });
    work_a_little();
    if (sigsetjmp(resume, 1) == 0)
        *(volatile unsigned *)forbidden_page() = 1;
    work_a_little();
}

// expect out_of_memory: verdict=refused error=out-of-memory
static void out_of_memory()
{
    void *held, *refused;
    work_a_little();
    CHECK(cudaMalloc(&held, 2048 * MEBIBYTE));        // HOLDER
    CHECK(cudaMalloc(&refused, MEBIBYTE * MEBIBYTE)); // CULPRIT
}

// expect bad_shape: verdict=refused error=invalid-value kind=refused-launch
static void bad_shape()
{
    unsigned *cells = prepare();
    uint64_t ns = 0;
    void *arguments[] = {&cells, &ns};
    cudaFunction_t kernel;
    launch_innocents(cells, nullptr);
    CHECK(cudaGetFuncBySymbol(&kernel, (void *)innocent));
    CHECK(cuLaunchKernel(kernel, 1, 1, 1, 4096, 1, 1, 0, nullptr, arguments, nullptr)); // CULPRIT
}

int main(int, char **argv)
{
    /* Exit handlers run, as they do when a program gives up after an ordinary error. */
    exit_on_error = exit;
    return run_scenarios(argv, {{"null", null},
                                {"host", host},
                                {"misaligned", misaligned},
                                {"freed", freed},
                                {"packed", packed},
                                {"hang", hang},
                                {"abort", host_abort},
                                {"segv", host_segv},
                                {"recovered", recovered},
                                {"out_of_memory", out_of_memory},
                                {"bad_shape", bad_shape}});
}
