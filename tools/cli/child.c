#include "cli/child.h"

#include "cli/command.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

/* As shells use them. */
enum {
    EXIT_CANNOT_RUN = 126,
    EXIT_NOT_FOUND = 127,
    EXIT_SIGNAL_BASE = 128,
};

/* How the signals stood when gtrace started, which is how the command must find them. */
struct inheritance {
    sigset_t mask;
    struct sigaction on_child;
    pid_t parent;
};

/* Job control stops and continues the whole process group, gtrace with it. */
static sigset_t take_signals(struct inheritance *inherited)
{
    static const int left_alone[] = {SIGTSTP, SIGTTIN, SIGTTOU, SIGCONT};
    sigset_t taken;
    sigfillset(&taken);
    for (size_t i = 0; i < COUNT_OF(left_alone); i++)
        sigdelset(&taken, left_alone[i]);
    if (inherited->parent)
        return taken;
    inherited->parent = getpid();
    sigprocmask(SIG_BLOCK, &taken, &inherited->mask);
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &inherited->on_child);
    return taken;
}

static _Noreturn void become(char *const *command, const struct inheritance *inherited, int tell)
{
    /* SIGKILL cannot be passed on, and must not leave the job holding a GPU. */
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != inherited->parent)
        raise(SIGKILL);
    sigaction(SIGCHLD, &inherited->on_child, NULL);
    sigprocmask(SIG_SETMASK, &inherited->mask, NULL);
    execvp(command[0], command);
    int error = errno;
    _exit(write(tell, &error, sizeof(error)) > 0 && error == ENOENT ? EXIT_NOT_FOUND
                                                                    : EXIT_CANNOT_RUN);
}

/* A terminal signals its whole foreground group, and a second Ctrl-C would cut clean-up short. */
static bool child_got_it_too(const siginfo_t *info, pid_t child)
{
    bool from_terminal =
        info->si_code == SI_KERNEL &&
        (info->si_signo == SIGINT || info->si_signo == SIGQUIT || info->si_signo == SIGWINCH);
    return (from_terminal && getpgid(child) == getpgrp()) || info->si_pid == child;
}

static int relay_until_exit(pid_t child, const sigset_t *taken)
{
    int status = W_EXITCODE(EXIT_CANNOT_RUN, 0);
    while (waitpid(child, &status, WNOHANG) == 0) {
        siginfo_t info;
        int number = sigwaitinfo(taken, &info);
        if (number > 0 && number != SIGCHLD && !child_got_it_too(&info, child))
            kill(child, number);
    }
    return status;
}

struct child child_run(char *const *command)
{
    struct child child = {.pid = -1, .status = W_EXITCODE(EXIT_CANNOT_RUN, 0)};
    static struct inheritance inherited; /* a later command must find them that way too */
    sigset_t taken = take_signals(&inherited);
    int exec_error[2], error = 0;
    if (pipe2(exec_error, O_CLOEXEC) != 0) {
        fail("cannot run %s: %s", command[0], strerror(errno));
        return child;
    }
    child.pid = fork();
    if (child.pid == 0)
        become(command, &inherited, exec_error[1]);
    if (child.pid < 0)
        error = errno;
    close(exec_error[1]);
    child.started = read(exec_error[0], &error, sizeof(error)) == 0 && child.pid > 0;
    close(exec_error[0]);

    if (error == ENOENT && !strchr(command[0], '/'))
        fail("%s: command not found", command[0]);
    else if (error)
        fail("cannot run %s: %s", command[0], strerror(error));
    if (child.pid > 0)
        child.status = relay_until_exit(child.pid, &taken);
    return child;
}

int child_imitate(const struct child *child)
{
    if (!WIFSIGNALED(child->status))
        return WEXITSTATUS(child->status);
    int number = WTERMSIG(child->status);
    prctl(PR_SET_DUMPABLE, 0); /* a core of gtrace would replace the command's */
    signal(number, SIG_DFL);
    raise(number);
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, number);
    sigprocmask(SIG_UNBLOCK, &only, NULL);
    return EXIT_SIGNAL_BASE + number;
}
