#include "support/isolate.h"

#include "support/clock.h"
#include "support/compiler.h"
#include "support/units.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#define POLL_NS (2 * NS_PER_MS)
#define DYING_NS (200 * NS_PER_MS)

void *shared_memory(size_t size)
{
    void *shared = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    return shared == MAP_FAILED ? NULL : shared;
}

pid_t isolate_fork(void)
{
    pid_t parent = getpid();
    signal(SIGCHLD, SIG_DFL);
    pid_t child = fork();
    if (child)
        return child;
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent)
        _exit(EXIT_FAILURE);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0});
    int nowhere = open("/dev/null", O_RDWR);
    for (int standard = STDIN_FILENO; nowhere >= 0 && standard <= STDERR_FILENO; standard++)
        dup2(nowhere, standard);
    /* A tool that is named here would start with CUDA, and write its files. */
    unsetenv("CUDA_INJECTION64_PATH");
    return 0;
}

bool isolate_has_ended(pid_t child, char ending[ENDING_SIZE])
{
    int status = 0;
    if (waitpid(child, &status, WNOHANG) == 0)
        return false;
    if (WIFSIGNALED(status))
        snprintf(ending, ENDING_SIZE, "crashed (%s)", strsignal(WTERMSIG(status)));
    else if (WEXITSTATUS(status))
        snprintf(ending, ENDING_SIZE, "ended its process with status %d", WEXITSTATUS(status));
    return true;
}

static bool wait_for_end(pid_t child, uint64_t limit_ns, char ending[ENDING_SIZE])
{
    for (uint64_t began_ns = clock_now(); !isolate_has_ended(child, ending);) {
        if (clock_now() - began_ns >= limit_ns)
            return false;
        clock_sleep_until(clock_now() + POLL_NS);
    }
    return true;
}

void isolate_kill(pid_t child)
{
    char ending[ENDING_SIZE];
    kill(-child, SIGKILL);
    kill(child, SIGKILL);
    wait_for_end(child, DYING_NS, ending);
}

void isolate_await(pid_t child, uint64_t limit_ns, char ending[ENDING_SIZE])
{
    if (wait_for_end(child, limit_ns, ending))
        return;
    isolate_kill(child);
    snprintf(ending, ENDING_SIZE, "did not answer within %.32s", format_duration(limit_ns).text);
}

void run_isolated(void (*body)(void *facts), void *facts, size_t size, uint64_t limit_ns,
                  char ending[ENDING_SIZE])
{
    char outcome[ENDING_SIZE] = "";
    void *shared = shared_memory(size);
    pid_t child = -1;
    if (shared) {
        memcpy(shared, facts, size);
        child = isolate_fork();
    }
    if (child == 0) {
        body(shared);
        _exit(EXIT_SUCCESS);
    }
    if (child > 0) {
        isolate_await(child, limit_ns, outcome);
        memcpy(facts, shared, size);
    } else {
        snprintf(outcome, sizeof(outcome), "could not be tried (%s)", strerror(errno));
    }
    if (shared)
        munmap(shared, size);
    memcpy(ending, outcome, sizeof(outcome));
}
