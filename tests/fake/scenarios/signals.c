/* Crashes, and applications with signal handlers of their own. */
#include "scenario.h"

#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    RECOVERIES = 100,
    HANDLER_STATUS = 42,
};

static int wanted_signal;
static volatile sig_atomic_t recoveries;
static sigjmp_buf safe_place;

static volatile char *map_page(int protection, int file)
{
    return mmap(NULL, 1, protection, file < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED, file, 0);
}

/* Cold as a whole, so that the compiler does not move a part out under another name. */
__attribute__((noinline, cold)) static void crash_with(void)
{
    MUST(launch(function_named("_Z4workPiii"), NULL, 1, CUDA_SUCCESS));
    MUST(cuCtxSynchronize());
    expect("thread", gettid());
    if (wanted_signal == SIGSEGV)
        *map_page(PROT_NONE, -1) = 1;
    if (wanted_signal == SIGBUS)
        *map_page(PROT_WRITE, memfd_create("empty", 0)) = 1;
    if (wanted_signal == SIGILL)
        __asm__ volatile("ud2");
    if (wanted_signal == SIGFPE)
        __asm__ volatile("div %0" : : "c"(0) : "eax", "edx");
    abort();
}

/* crash SIGNAL */
SCENARIO(crash)
{
    wanted_signal = (int)numbers[0];
    pthread_join(start_thread(crash_with), NULL);
}

static void mend_page(int number, siginfo_t *info, void *context)
{
    recoveries++;
    mprotect(info->si_addr, 1, PROT_WRITE);
}

static void jump_away(int number, siginfo_t *info, void *context)
{
    recoveries++;
    siglongjmp(safe_place, 1);
}

static void exit_at_once(int number, siginfo_t *info, void *context)
{
    _exit(HANDLER_STATUS);
}

static void handle_segfaults(void (*handler)(int, siginfo_t *, void *))
{
    sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = handler, .sa_flags = SA_SIGINFO}, NULL);
}

static void touch_forbidden_page(void)
{
    if (!sigsetjmp(safe_place, 1))
        *map_page(PROT_NONE, -1) = 1;
}

/* Survives its own segmentation faults, as a JVM does: recover BY_JUMPING */
SCENARIO_BEFORE_CUDA(recover)
{
    handle_segfaults(numbers[0] ? jump_away : mend_page);
    start_cuda();
    for (int i = 0; i < RECOVERIES; i++) {
        MUST(launch(function_named("_Z4workPiii"), NULL, 1, CUDA_SUCCESS));
        touch_forbidden_page();
    }
    MUST(cuCtxSynchronize());
    expect("recoveries", recoveries);
}

SCENARIO_BEFORE_CUDA(exit_from_handler)
{
    handle_segfaults(exit_at_once);
    start_cuda();
    touch_forbidden_page();
}
