#include "probe.h"

#include "record/stack/site_export.h"
#include "support/buffer.h"
#include "support/clock.h"

#include "record/adapters/autograd_nodes.h"
#include "record/adapters/autograd_stack.h"
#include "record/host/adapter.h"
#include "record/stack/capture.h"
#include "record/stack/python/interpreter.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

void probe_start(void)
{
    static const struct adapter autograd = {.find_worker_loop = autograd_find_loop,
                                            .borrow_stack = autograd_stack,
                                            .forward_key = autograd_forward_key};
    tracing_is_active = true;
    adapter_add(&autograd);
    clock_start();
    site_start();
}

struct site *probe_capture(void)
{
    struct site *volatile site = site_capture(); /* no tail call, so this frame must be dropped */
    return site;
}

void probe_follow_nodes(void)
{
    struct site *site = site_capture();
    autograd_nodes_find(site);
    site_release(site);
}

struct site *probe_forward(const struct site *site)
{
    return site_retain(site->forward);
}

void probe_release(struct site *site)
{
    site_release(site);
}

uint64_t probe_id(const struct site *site)
{
    return site_id(site);
}

static const char *or_empty(const char *text)
{
    return text ? text : "";
}

static void describe(struct buffer *out, const struct trace_dictionary *dictionary, uint32_t number)
{
    const struct trace_site *site = &dictionary->sites.items[number - 1];
    buffer_printf(out, "%u\t%u\n", site->lender_tid, site->lender_count);
    array_for_each(id, &site->python) {
        const struct trace_frame *frame = &dictionary->frames.items[*id - 1];
        buffer_printf(out, "python\t%s\t%u\t%s\t%s\n", frame->file, frame->line, frame->function,
                      or_empty(frame->source));
    }
    array_for_each(id, &site->native) {
        const struct trace_frame *frame = &dictionary->frames.items[*id - 1];
        buffer_printf(out, "native\t%s\t%llu\t%s\n",
                      dictionary->modules.items[frame->module - 1].path,
                      (unsigned long long)frame->address, or_empty(frame->function));
    }
}

const char *probe_describe(const struct site *site)
{
    struct buffer text = {0};
    CLEANUP(arena_deinit) struct arena arena = {0};
    CLEANUP(site_exporter_deinit) struct site_exporter exporter = {0};
    struct trace_dictionary dictionary = {0};
    uint32_t id = site_export(&exporter, site, &dictionary, &arena);
    if (!id)
        return NULL;
    site_annotate(&(trace_ids){.items = &id, .count = 1}, &dictionary, &arena, UINT64_MAX);
    describe(&text, &dictionary, id);
    return buffer_text(&text);
}

double probe_time(long count)
{
    uint64_t start = clock_now();
    for (long i = 0; i < count; i++)
        site_release(site_capture());
    return (double)(clock_now() - start) / (double)count;
}

static struct site *signalled_site;

static void *read_signalled(void *stack)
{
    return site_from_signal(stack);
}

static void on_signal(int number, siginfo_t *info, void *context)
{
    (void)number, (void)info;
    struct signal_stack stack;
    site_capture_signal(&stack, context);
    pthread_t reader;
    if (pthread_create(&reader, NULL, read_signalled, &stack) == 0)
        pthread_join(reader, (void **)&signalled_site);
}

struct site *probe_capture_in_handler(void)
{
    sigaction(SIGUSR1, &(struct sigaction){.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO},
              NULL);
    raise(SIGUSR1);
    return signalled_site;
}

static void linger(void)
{
    usleep(20 * 1000);
}

void probe_capture_until_exit(void)
{
    atexit(linger);
    for (;;) {
        site_release(site_capture());
        usleep(1000);
    }
}

static int (*is_finalizing)(void);
static __thread int questions_left;
static atomic_bool stands_still, may_go_on, has_captured;

static void await(const atomic_bool *flag)
{
    while (!*flag)
        usleep(1000);
}

static int answer_late(void)
{
    int answer = is_finalizing();
    if (questions_left && !--questions_left) {
        stands_still = true;
        await(&may_go_on);
    }
    return answer;
}

void probe_capture_late(int nth)
{
    struct interpreter *python = (struct interpreter *)interpreter_get();
    is_finalizing = python->is_finalizing;
    python->is_finalizing = answer_late;
    questions_left = nth;
    site_release(site_capture());
    stands_still = has_captured = true;
    for (;;)
        pause();
}

void probe_await_standstill(void)
{
    await(&stands_still);
}

void probe_await_late_capture(void)
{
    may_go_on = true;
    await(&has_captured);
}

bool probe_refuse_process_vm_readv(void)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_process_vm_readv, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog program = {.len = COUNT_OF(rules), .filter = rules};
    return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
           prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0;
}
