/* The 21st of 50 launches of one kernel fails, in each of five ways. */
#include "scenario.h"

#include <dirent.h>
#include <sched.h>
#include <thread>

enum Fault {
    NONE,
    STORE,
    LOAD,
    ASSERT,
    TRAP,
    MISALIGNED
};

__global__ void step(unsigned *cell, uint64_t ns, Fault fault)
{
    busy_wait(ns);
    if (fault == STORE)
        *unmapped() = 1;
    if (fault == LOAD)
        *cell = *unmapped();
    assert(fault != ASSERT);
    if (fault == TRAP)
        __trap();
    /* The offset is computed, or the compiler would split the access into aligned bytes. */
    update((unsigned *)((char *)cell + fault / MISALIGNED));
}

/* Puts every thread, the watcher too, on one core, and keeps that core busy. */
static void starve()
{
    cpu_set_t core;
    CPU_ZERO(&core);
    CPU_SET(sched_getcpu(), &core);
    DIR *tasks = opendir("/proc/self/task");
    while (dirent *task = readdir(tasks))
        if (int tid = atoi(task->d_name))
            sched_setaffinity(tid, sizeof core, &core);
    closedir(tasks);
    for (int i = 0; i < 3; i++)
        std::thread([] {
            for (volatile bool busy = true; busy;)
                ;
        }).detach();
}

// expect store load assert trap misaligned: repeat=20 user=unprivileged
// expect store+starved misaligned+starved: repeat=5
// expect assert+starved trap+starved: repeat=20
// expect store+starved misaligned+starved trap+starved: confidence=likely
// expect *starved: user=unprivileged
// expect store+quick assert+quick store+silent assert+silent store+blocking assert+blocking:
// expect store+memory assert+memory assert+memory+starved store+timing assert+timing:
// expect store+resets store+returns assert+returns:
// expect store+counters assert+counters: alone=yes
// expect store+off assert+off: confidence=range most=likely
// expect *: kernel=step launch=21
// expect store* load*: error=illegal-address
// expect assert*: error=assert
// expect trap*: error=trap
// expect misaligned*: error=misaligned
// expect store+healthy store+healthy+memory store+healthy+off: launches=50
template <Fault fault> static void fail_on_the_21st()
{
    unsigned *cells = new_cells();
    uint64_t ns = has_option("quick") ? 0 : 300 * MICROSECOND;
    preload(step);
    if (has_option("starved"))
        starve();
    for (int launch = 1; launch <= 50; launch++)
        step<<<1, 1>>>(cells, ns, launch == 21 && faulty() ? fault : NONE); // CULPRIT
    if (has_option("resets"))
        cudaDeviceReset();
    if (has_option("resets") || has_option("returns"))
        return;
    if (has_option("silent")) {
        sleep(3);
        _exit(0);
    }
    print_cells(cells);
}

int main(int, char **argv)
{
    return run_scenarios(argv, {{"store", fail_on_the_21st<STORE>},
                                {"load", fail_on_the_21st<LOAD>},
                                {"assert", fail_on_the_21st<ASSERT>},
                                {"trap", fail_on_the_21st<TRAP>},
                                {"misaligned", fail_on_the_21st<MISALIGNED>}});
}
