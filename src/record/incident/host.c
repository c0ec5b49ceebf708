#include "record/incident/host.h"

#include "record/progress/quiet.h"
#include "record/stack/lock.h"
#include "record/stack/python/threads.h"
#include "support/file.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    MAX_STACKS = 256
};

static struct exception_report exception;

void host_keep_exception(const struct exception_report *report)
{
    exception = *report;
}

bool host_has_exception(void)
{
    return exception.time_ns;
}

void host_export_exception(struct exporter *exporter, struct trace_incident *incident)
{
    if (host_has_exception())
        incident->exception = (struct trace_exception){
            .type = exception.type,
            .message = *exception.message ? exception.message : NULL,
            .site = export_site(exporter, exception.site),
            .time_ns = exception.time_ns,
        };
}

struct task_file {
    char text[128];
};

/* A process may read these of its own threads, without ptrace. Empty if it cannot. */
static struct task_file read_task_file(uint32_t tid, const char *name)
{
    struct task_file start = {""};
    char path[64];
    snprintf(path, sizeof(path), "/proc/self/task/%u/%s", tid, name);
    CLEANUP(descriptor_close) int file = open(path, O_RDONLY | O_CLOEXEC);
    return read(file, start.text, sizeof(start.text) - 1) > 0 ? start : (struct task_file){""};
}

static enum gtrace_wait wait_in_system_call(uint32_t tid)
{
    struct task_file call = read_task_file(tid, "syscall");
    char *arguments;
    long number = strtol(call.text, &arguments, 10);
    switch (arguments == call.text ? -1 : number) {
    case SYS_futex:
    case SYS_flock:
        return GTRACE_WAIT_LOCK;
    case SYS_nanosleep:
    case SYS_clock_nanosleep:
        return GTRACE_WAIT_SLEEP;
    case SYS_select:
    case SYS_pselect6: /* with no descriptors, it is how Python slept before 3.11 */
        return strtoul(arguments, NULL, 16) ? GTRACE_WAIT_INPUT : GTRACE_WAIT_SLEEP;
    case SYS_read:
    case SYS_recvfrom:
    case SYS_recvmsg:
    case SYS_poll:
    case SYS_ppoll:
    case SYS_epoll_wait:
    case SYS_epoll_pwait:
    case SYS_accept4:
        return GTRACE_WAIT_INPUT;
    case SYS_write:
    case SYS_writev:
    case SYS_sendto:
    case SYS_sendmsg:
        return GTRACE_WAIT_OUTPUT;
    case SYS_wait4:
    case SYS_waitid:
        return GTRACE_WAIT_CHILD;
    default:
        return GTRACE_WAIT_UNKNOWN;
    }
}

/* The file reads "tid (name) state ...". */
static struct trace_stack describe_thread(struct exporter *exporter, uint32_t tid)
{
    struct task_file status = read_task_file(tid, "stat");
    struct operation_shape thread = {.tid = tid};
    struct trace_stack stack = {0};
    const char *name = strchr(status.text, '('), *end = strrchr(status.text, ')');
    if (name && end > name && end[1]) {
        snprintf(thread.thread_name, sizeof(thread.thread_name), "%.*s", (int)(end - name - 1),
                 name + 1);
        stack.wait = end[2] == 'R'   ? GTRACE_WAIT_NONE
                     : end[2] == 'D' ? GTRACE_WAIT_DISK
                                     : wait_in_system_call(tid);
    }
    stack.thread = export_thread(exporter, &thread);
    return stack;
}

struct thread_site {
    uint32_t tid;
    struct site *site;
};

/* The lead always gets a place. */
static size_t read_sites(struct thread_site sites[MAX_STACKS], uint32_t lead_tid)
{
    size_t count = 0;
    CLEANUP(python_threads_deinit)
    struct python_threads threads = {.interpreter = interpreter_get()};
    HOLD(&stack_lock);
    while (count < MAX_STACKS && python_threads_next(&threads)) {
        uint32_t tid = python_threads_tid(&threads);
        struct site *site =
            count + 1 < MAX_STACKS || tid == lead_tid ? python_threads_site(&threads) : NULL;
        if (site)
            sites[count++] = (struct thread_site){tid, site};
    }
    return count;
}

void host_export_stacks(struct exporter *exporter, struct trace_incident *incident)
{
    struct quiet quiet = quiet_find();
    struct thread_site sites[MAX_STACKS];
    incident->quiet_since_ns = quiet.since_ns;
    /* Python lists its newest thread first. */
    for (size_t i = read_sites(sites, quiet.lead_tid); i-- > 0;) {
        struct trace_stack stack = describe_thread(exporter, sites[i].tid);
        stack.site = export_site(exporter, sites[i].site);
        stack.leads = sites[i].tid == quiet.lead_tid;
        array_append(&exporter->arena, &incident->stacks, stack);
        site_release(sites[i].site);
    }
}
