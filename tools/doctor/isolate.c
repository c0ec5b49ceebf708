#include "doctor/facts.h"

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

enum {
    ENDING_SIZE = 80,
    POLL_US = 5000,
};

static void become_probe(void)
{
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0});
    int nowhere = open("/dev/null", O_RDWR);
    for (int standard = STDIN_FILENO; nowhere >= 0 && standard <= STDERR_FILENO; standard++)
        dup2(nowhere, standard);
    /* A tool that is named here would start with CUDA, and write its files. */
    unsetenv("CUDA_INJECTION64_PATH");
}

/* A child that is stuck in the driver may outlast SIGKILL, so it is never waited for. */
static void await(pid_t child, uint64_t limit_ns, char ending[ENDING_SIZE])
{
    int status = 0;
    for (uint64_t waited_ns = 0; waitpid(child, &status, WNOHANG) == 0;
         waited_ns += POLL_US * NS_PER_US) {
        if (waited_ns >= limit_ns) {
            kill(-child, SIGKILL);
            kill(child, SIGKILL);
            snprintf(ending, ENDING_SIZE, "did not answer within %.32s",
                     format_duration(limit_ns).text);
            return;
        }
        usleep(POLL_US);
    }
    if (WIFSIGNALED(status))
        snprintf(ending, ENDING_SIZE, "crashed (%s)", strsignal(WTERMSIG(status)));
    else if (WEXITSTATUS(status))
        snprintf(ending, ENDING_SIZE, "ended its process with status %d", WEXITSTATUS(status));
}

void run_isolated(void (*body)(void *facts), void *facts, size_t size, uint64_t limit_ns,
                  char ending[ENDING_SIZE])
{
    char outcome[ENDING_SIZE] = "";
    void *shared = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pid_t child = -1;
    if (shared != MAP_FAILED) {
        memcpy(shared, facts, size);
        signal(SIGCHLD, SIG_DFL);
        child = fork();
    }
    if (child == 0) {
        become_probe();
        body(shared);
        _exit(EXIT_SUCCESS);
    }
    if (child > 0) {
        await(child, limit_ns, outcome);
        memcpy(facts, shared, size);
    } else {
        snprintf(outcome, sizeof(outcome), "could not be tried (%s)", strerror(errno));
    }
    if (shared != MAP_FAILED)
        munmap(shared, size);
    memcpy(ending, outcome, sizeof(outcome));
}
