#include "record/incident/signals.h"

#include "record/incident/incident.h"

#include <errno.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static const int watched_signals[] = {SIGABRT, SIGSEGV, SIGBUS, SIGILL, SIGFPE};
static struct sigaction previous[NSIG];
static _Atomic pid_t traced_process;

/*
 * A handler may kill the process without returning, so the crash is written before it runs and
 * withdrawn afterwards. A JVM handles thousands of faults a second, so only the first few are.
 */
static atomic_int advance_reports_left = 3;

/* The latest call of the application's handler, until it returns. It may never: longjmp. */
static _Atomic pid_t handling_thread;
static _Atomic uintptr_t handling_frame;
static atomic_bool handling_on_own_stack;

static pid_t own_tid(void)
{
    return (pid_t)syscall(SYS_gettid);
}

static bool on_signal_stack(void)
{
    stack_t stack;
    return sigaltstack(NULL, &stack) == 0 && stack.ss_flags & SS_ONSTACK;
}

static void report(int number, const siginfo_t *info, void *context, bool fatal)
{
    if (getpid() != traced_process)
        return;
    struct signal_report report = {
        .number = number,
        .address = info && info->si_code > 0 ? (uintptr_t)info->si_addr : 0,
        .fatal = fatal,
        .thread.tid = (uint32_t)own_tid(),
    };
    prctl(PR_GET_NAME, report.thread.thread_name);
    if (context)
        site_capture_signal(&report.stack, context);
    incident_report_signal(&report);
}

/* Sent again with its own details, which a core file keeps. It arrives as the handler returns. */
static void die_by_default(int number, siginfo_t *info)
{
    sigaction(number, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    if (!info || syscall(SYS_rt_tgsigqueueinfo, getpid(), own_tid(), number, info) != 0)
        (void)raise(number);
}

static bool is_default_now(int number)
{
    struct sigaction current;
    return sigaction(number, NULL, &current) == 0 && current.sa_handler == SIG_DFL;
}

static void call_previous(int number, siginfo_t *info, void *context)
{
    handling_thread = own_tid();
    handling_frame = (uintptr_t)__builtin_frame_address(0);
    handling_on_own_stack = on_signal_stack();
    if (previous[number].sa_flags & SA_SIGINFO)
        previous[number].sa_sigaction(number, info, context);
    else
        previous[number].sa_handler(number);
    handling_thread = 0;
}

static void handle(int number, siginfo_t *info, void *context)
{
    int saved_errno = errno;
    if (previous[number].sa_handler == SIG_DFL) {
        report(number, info, context, true);
        die_by_default(number, info);
        errno = saved_errno;
        return;
    }
    bool in_advance = number == SIGABRT || (advance_reports_left > 0 && advance_reports_left-- > 0);
    if (in_advance)
        report(number, info, context, false);
    errno = saved_errno;
    call_previous(number, info, context);
    saved_errno = errno;

    /* abort() goes on to kill the process even if a handler returns. */
    bool may_die = number == SIGABRT || is_default_now(number);
    if (may_die && !in_advance)
        report(number, info, context, false);
    else if (!may_die && in_advance && getpid() == traced_process)
        incident_signal_survived();
    errno = saved_errno;
}

void signals_install(void)
{
    traced_process = getpid();
    for (size_t i = 0; i < COUNT_OF(watched_signals); i++) {
        int number = watched_signals[i];
        if (sigaction(number, NULL, &previous[number]) != 0 ||
            previous[number].sa_handler == SIG_IGN)
            continue;
        /* The application's handler runs with the mask and the stack that it asked for. */
        struct sigaction action = previous[number];
        if (action.sa_handler == SIG_DFL)
            action.sa_flags = SA_ONSTACK;
        action.sa_flags |= SA_SIGINFO;
        action.sa_sigaction = handle;
        sigaction(number, &action, NULL);
    }
}

bool signals_handler_is_running(void)
{
    if (handling_thread != own_tid())
        return false;
    return handling_on_own_stack ? on_signal_stack()
                                 : (uintptr_t)__builtin_frame_address(0) < handling_frame;
}
