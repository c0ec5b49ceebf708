#include "record/state/forks.h"

#include "record/host/libraries.h"
#include "record/host/locks.h"
#include "record/stack/capture.h"
#include "record/state/thread.h"
#include "support/clock.h"
#include "symbols/elf_image.h"
#include "symbols/imports.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    MAX_FORKS = 64,
    FORKED_WITHOUT_EXEC = 0x40, /* among the flags of /proc/self/stat */
    FIELDS_BEFORE_FLAGS = 6,    /* after the name */
};

/* Shared with the children, which have no trace to write to. */
struct child_report {
    atomic_uint_fast64_t time_ns;
    atomic_uint children;
};

static struct mutex lock = MUTEX_INIT(RANK_FORKS);
static struct child_report *reports;
static struct signature *forks[MAX_FORKS];
static atomic_size_t fork_count; /* those below it never change */
static unsigned drained[MAX_FORKS];

/* Indices plus one. */
static __thread size_t forking_at;
static atomic_size_t forked_at;

/* The last place stands for all that did not fit, and so has no site. */
static size_t place_of(const struct operation_shape *shape, struct site *site)
{
    HOLD(&lock);
    for (size_t i = 0; i < fork_count; i++) {
        if (forks[i]->site == site)
            return i + 1;
    }
    if (fork_count < MAX_FORKS) {
        forks[fork_count] = signature_create(shape, fork_count + 1 < MAX_FORKS ? site : NULL, NULL);
        fork_count++;
    }
    return fork_count;
}

static void note_site(struct thread_locals *self)
{
    NO_CANCELLATION();
    struct thread *thread = thread_current(self);
    if (!thread)
        return;
    struct operation_shape shape;
    thread_begin_shape(thread, &shape, TRACE_FORK_CALL, clock_now());
    shape.kind = GTRACE_KIND_ERROR;
    struct site *site =
        stacks_identify_python(self, false) ? stacks_python_site(self) : site_capture();
    forking_at = place_of(&shape, site);
    site_release(site);
}

static void before_fork(void)
{
    struct thread_locals *self = thread_locals();
    forking_at = 0;
    if (self->inside_gtrace || !tracing_is_active)
        return;
    int saved_errno = errno;
    self->inside_gtrace = true;
    note_site(self);
    self->inside_gtrace = false;
    errno = saved_errno;
}

/* A grandchild goes by the fork that made its parent. */
static void in_child(void)
{
    if (forking_at)
        forked_at = forking_at;
}

void forks_start(void)
{
    void *page = mmap(NULL, MAX_FORKS * sizeof(*reports), PROT_READ | PROT_WRITE,
                      MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (page == MAP_FAILED)
        return;
    reports = page;
    pthread_atfork(before_fork, NULL, in_child);
}

void forks_note_cuda_error(void)
{
    size_t place = atomic_exchange(&forked_at, 0);
    if (!place)
        return;
    reports[place - 1].time_ns = clock_now();
    reports[place - 1].children++;
}

void forks_drain(void (*visit)(const struct operation *operation))
{
    for (size_t i = 0; i < fork_count; i++) {
        unsigned children = reports[i].children;
        struct operation error = {.signature = forks[i],
                                  .entered_ns = reports[i].time_ns,
                                  .error = {.code = CUDA_ERROR_NOT_INITIALIZED}};
        for (; drained[i] < children; drained[i]++)
            visit(&error);
    }
}

static bool was_forked(void)
{
    char text[256] = "";
    int file = open("/proc/self/stat", O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return false;
    const char *field = read(file, text, sizeof(text) - 1) > 0 ? strrchr(text, ')') : NULL;
    close(file);
    for (int i = 0; field && i <= FIELDS_BEFORE_FLAGS; i++)
        field = strchr(field + 1, ' ');
    return field && strtoul(field, NULL, 10) & FORKED_WITHOUT_EXEC;
}

static void (*before_exit)(int status, void *unused);
static pid_t worker;

/* A child of vfork() shares this memory, and comes here if its exec fails. */
static void exit_worker(int status)
{
    if (getpid() == worker)
        before_exit(status, NULL);
    _exit(status);
}

/* Only Python's: another program may call _exit() from a signal handler. */
static void replace_exit(const struct dl_phdr_info *module)
{
    if (elf_image_symbol(module, "Py_Initialize").start)
        import_replace_in(module, "_exit", exit_worker);
}

void forks_at_worker_exit(void (*handler)(int status, void *unused))
{
    static struct library_visitor visitor = {.visit = replace_exit};
    before_exit = handler;
    worker = getpid();
    if (was_forked())
        libraries_visit_new(&visitor);
}
