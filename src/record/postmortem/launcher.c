/*
 * A child that sends no signal as it ends is hidden from wait(), but exec undoes that. So such a
 * child only keeps the helper: it starts it, adopts its orphans and kills it at the deadline. The
 * keeper shares the job's memory, since copying a large job's page tables is slow, and runs on the
 * thread-local storage of a thread that sleeps until it ends. It makes only raw system calls.
 */
#include "record/postmortem/launcher.h"

#include "analyze/common/names.h"
#include "capsule/channel.h"
#include "record/host/own_thread.h"
#include "support/array.h"
#include "support/file.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <sched.h>
#include <signal.h>
#include <stdalign.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#ifndef SYS_close_range
#define SYS_close_range 436
#endif

#define BARE __attribute__((no_sanitize("address", "thread"), noinline))

enum {
    STACK_SIZE = 64 * 1024,
    MAX_DESCRIPTORS = 1 << 20,
};

/* clone(), by the name that sanitizers leave alone. They take it for a fork. */
int __clone(int (*body)(void *), void *stack, int flags, void *argument, ...);

static char program[PATH_MAX];
static ARRAY(char *) environment;

static struct {
    int socket;
    int brief;
    uint64_t timeout_ns;
    long job;
    long keeper;
    long descriptor_limit;
} launch;

/* Another user must not be able to plant one, as they could above a library in /tmp. */
static bool is_helper(const char *path, uid_t library_owner)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) &&
           (status.st_uid == library_owner || status.st_uid == 0) && access(path, X_OK) == 0;
}

static void find_program(void)
{
    /* The last is for a build folder. */
    static const char *const places[] = {".", "../bin", "../../bin", ".."};
    Dl_info self;
    struct stat status;
    char library[PATH_MAX];
    if (!dladdr(program, &self) || !realpath(self.dli_fname, library) ||
        stat(library, &status) != 0)
        return;
    const char *folder = dirname(library);
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        if (snprintf(program, sizeof(program), "%s/%s/gtrace", folder, places[i]) < PATH_MAX &&
            is_helper(program, status.st_uid))
            return;
    }
    *program = '\0';
}

/* No tool may start in the helper: the driver refuses core dumps beside one. */
static bool is_passed_on(const char *variable)
{
    return !name_starts_with_any(variable, "CUDA_INJECTION|NVTX_INJECTION|LD_PRELOAD=|"
                                           "CUDA_COREDUMP_|CUDA_ENABLE_|CUDA_DEVICE_WAITS_");
}

void launcher_prepare(void)
{
    static struct arena strings;
    find_program();
    for (char **variable = environ; variable && *variable; variable++) {
        if (is_passed_on(*variable))
            (void)array_append(&strings, &environment, arena_strdup(&strings, *variable));
    }
    if (!array_append(&strings, &environment, NULL) || strings.failed)
        *program = '\0';
}

bool launcher_has_program(void)
{
    return *program;
}

BARE static bool tie_to_parent(long parent)
{
    return syscall(SYS_prctl, PR_SET_PDEATHSIG, SIGKILL) == 0 && syscall(SYS_getppid) == parent;
}

BARE static int become_helper(void *unused)
{
    (void)unused;
    char *arguments[] = {program, HELPER_ARGUMENT, NULL};
    if (tie_to_parent(launch.keeper))
        syscall(SYS_execve, program, arguments, environment.items);
    return EXIT_FAILURE;
}

/* The job's descriptors would keep its pipes open and its GPU memory taken. */
BARE static void arrange_descriptors(void)
{
    long socket = syscall(SYS_fcntl, launch.socket, F_DUPFD, HELPER_BRIEF + 1);
    long brief = syscall(SYS_fcntl, launch.brief, F_DUPFD, HELPER_BRIEF + 1);
    for (int standard = 0; standard < HELPER_SOCKET; standard++) {
        syscall(SYS_close, standard);
        syscall(SYS_openat, AT_FDCWD, "/dev/null", O_RDWR);
    }
    syscall(SYS_dup3, socket, HELPER_SOCKET, 0);
    syscall(SYS_dup3, brief, HELPER_BRIEF, 0);
    /* An older system-call filter may not know this call, and kill for it. */
    if (syscall(SYS_prctl, PR_GET_SECCOMP) == 0 &&
        syscall(SYS_close_range, HELPER_BRIEF + 1, ~0U, 0) == 0)
        return;
    for (long descriptor = HELPER_BRIEF + 1; descriptor < launch.descriptor_limit; descriptor++)
        syscall(SYS_close, descriptor);
}

BARE static uint64_t keeper_time(void)
{
    struct timespec now = {0, 0};
    syscall(SYS_clock_gettime, CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * NS_PER_SECOND + (uint64_t)now.tv_nsec;
}

BARE static int keep_helper(void *stack)
{
    static const uint64_t default_action[4], child_signal = 1ULL << (SIGCHLD - 1);
    uint64_t deadline_ns = keeper_time() + launch.timeout_ns;
    launch.keeper = syscall(SYS_getpid);
    if (!tie_to_parent(launch.job))
        return EXIT_FAILURE;
    syscall(SYS_prctl, PR_SET_CHILD_SUBREAPER, 1);
    syscall(SYS_rt_sigaction, SIGCHLD, default_action, NULL, sizeof(child_signal));
    arrange_descriptors();
    long helper = __clone(become_helper, stack, CLONE_VM | CLONE_VFORK | SIGCHLD, NULL);
    syscall(SYS_close, HELPER_SOCKET);
    for (uint64_t now_ns; helper > 0 && syscall(SYS_wait4, helper, NULL, WNOHANG, NULL) == 0;) {
        if ((now_ns = keeper_time()) >= deadline_ns) {
            syscall(SYS_kill, helper, SIGKILL);
            break;
        }
        struct timespec left = {(time_t)((deadline_ns - now_ns) / NS_PER_SECOND),
                                (long)((deadline_ns - now_ns) % NS_PER_SECOND)};
        syscall(SYS_rt_sigtimedwait, &child_signal, NULL, &left, sizeof(child_signal));
    }
    /* The helper's children die with it. */
    while (syscall(SYS_wait4, -1, NULL, 0, NULL) > 0)
        continue;
    return EXIT_SUCCESS;
}

static void close_descriptors(void)
{
    descriptor_close(&launch.socket);
    descriptor_close(&launch.brief);
}

static void run_keeper(void)
{
    static alignas(16) char stacks[2][STACK_SIZE];
    int keeper = __clone(keep_helper, stacks[0] + STACK_SIZE, CLONE_VM | CLONE_VFORK,
                         stacks[1] + STACK_SIZE);
    close_descriptors();
    if (keeper > 0)
        waitpid(keeper, NULL, __WALL);
}

void launcher_start(int socket, int brief, uint64_t timeout_ns)
{
    struct rlimit files = {0};
    getrlimit(RLIMIT_NOFILE, &files);
    launch.socket = socket;
    launch.brief = brief;
    launch.timeout_ns = timeout_ns;
    launch.job = getpid();
    launch.descriptor_limit =
        files.rlim_cur < MAX_DESCRIPTORS ? (long)files.rlim_cur : MAX_DESCRIPTORS;
    pthread_t thread;
    if (own_thread_start(&thread, "gtrace-keeper", run_keeper))
        pthread_detach(thread);
    else
        close_descriptors();
}
