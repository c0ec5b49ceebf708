#include "config.h"

#include "capsule/helper.h"

#include "capsule/address_space.h"
#include "capsule/examine.h"
#include "capsule/job_memory.h"
#include "capsule/save.h"
#include "capsule/store.h"
#include "support/clock.h"
#include "support/file.h"
#include "support/isolate.h"
#include "support/map.h"
#include "support/words.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

/* For killing a child and telling the library, before it stops listening. */
#define WINDING_UP_NS (400 * NS_PER_MS)

/* A quarter of the measured speed, since the suspects may be run several times. */
#define BYTES_PER_NS 0.6

struct helper {
    struct brief brief;
    struct arena arena;
    uint64_t deadline_ns;
    struct job_memory job;
    struct capsule capsule; /* has all the code, and no memory */
    struct stored_capsule *stored;
    uint64_t capsule_bytes;
};

static uint64_t time_left(const struct helper *helper)
{
    uint64_t now_ns = clock_now();
    return now_ns < helper->deadline_ns ? helper->deadline_ns - now_ns : 0;
}

static void tell_library(struct helper *helper, enum message_kind kind)
{
    struct trace_postmortem *postmortem = &helper->capsule.incident.postmortem;
    if (helper->stored && helper->stored->is_whole) {
        postmortem->capsule = helper->stored->path;
        postmortem->capsule_bytes = helper->capsule_bytes;
    }
    job_tell(&helper->job, kind, postmortem);
}

static void tell_progress(const struct examination *examination)
{
    tell_library(examination->context, TELL_PROGRESS);
}

static void fetch_code(uint32_t number, void *context)
{
    struct helper *helper = context;
    job_fetch_code(&helper->job, number, &helper->capsule);
}

/* The error and the best suspect's kernel tell one failure from another. */
static uint64_t failure_hash(const struct examination *examination)
{
    return hash_text(examination->capsule->incident.error,
                     examination->plan.suspects.items[0]->work.kernel->name);
}

/* Gives the child that writes it, since a slow disk must not hold up the reruns, or -1. */
static pid_t start_storing(struct helper *helper, struct examination *examination)
{
    struct trace_postmortem *postmortem = &helper->capsule.incident.postmortem;
    if (!helper->brief.stem)
        return -1;
    CLEANUP(descriptor_close) int file = memory_file(NULL, 0);
    helper->stored = shared_memory(sizeof(*helper->stored));
    bool is_made = helper->stored && capsule_save(examination, helper->brief.size_limit, file);
    pid_t child = is_made ? isolate_fork() : -1;
    if (child < 0)
        postmortem->unkept =
            words_format(&helper->arena, "it could not be made: %s", strerror(errno));
    if (child == 0) {
        struct mapped_file capsule = mapped_file_open(file);
        helper->stored->failure = failure_hash(examination);
        if (capsule.bytes)
            capsule_store(helper->stored, helper->brief.stem, capsule.bytes, capsule.size,
                          helper->brief.size_limit);
        _exit(EXIT_SUCCESS);
    }
    helper->capsule_bytes = (uint64_t)lseek(file, 0, SEEK_END);
    return child;
}

/* Gives why there is no capsule, or NULL. */
static const char *finish_storing(struct helper *helper, pid_t child)
{
    char ending[ENDING_SIZE] = "";
    isolate_await(child, time_left(helper), ending);
    if (helper->stored->is_whole)
        return NULL;
    if (*helper->stored->refusal)
        return helper->stored->refusal;
    unlink(helper->stored->partial);
    return "it could not be written in time";
}

static void examine(struct helper *helper, struct examination *examination)
{
    struct capsule *capsule = &helper->capsule;
    struct trace_postmortem *postmortem = &capsule->incident.postmortem;
    if (!examination_begin(examination)) {
        postmortem->trouble = "the helper ran out of memory";
        return;
    }
    tell_library(helper, TELL_PROGRESS);
    const struct trace_device *device =
        incident_device(&capsule->incident, examination->plan.device);
    capsule->architecture = device ? device->architecture : 0;
    job_fetch_plans_code(&helper->job, &examination->plan, capsule);
    examination_prepare(examination, (uint64_t)(BYTES_PER_NS * (double)time_left(helper)));
    if (!examination_has_material(examination)) {
        postmortem->unkept = "nothing in it could be shown or run";
        return;
    }
    tell_library(helper, TELL_PROGRESS);
    pid_t storing = start_storing(helper, examination);
    if (helper->brief.only_reads)
        postmortem->trouble = "another rank on this host failed first, and runs its own suspects";
    else
        examination_rerun(examination);
    if (storing > 0)
        postmortem->unkept = finish_storing(helper, storing);
}

static void stand_aside(void)
{
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0});
    /* Where memory is short, this goes before the job. */
    CLEANUP(descriptor_close) int score = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);
    write_all(score, "1000", strlen("1000"));
}

int helper_main(void)
{
    static struct helper helper;
    struct brief *brief = &helper.brief;
    if (!record_from_file(&brief_schema, brief, HELPER_BRIEF, &helper.arena) ||
        !brief->gtrace_version) {
        fprintf(stderr, "gtrace: " HELPER_ARGUMENT " is for libgtrace.so alone\n");
        return EXIT_FAILURE;
    }
    stand_aside();
    address_space_avoid(&brief->incident);
    uint64_t spare_ns =
        brief->timeout_ns / 4 < WINDING_UP_NS ? brief->timeout_ns / 4 : WINDING_UP_NS;
    helper.deadline_ns = clock_now() + brief->timeout_ns - spare_ns;

    if (!job_memory_open(&helper.job, brief))
        return EXIT_FAILURE;
    helper.capsule = (struct capsule){.gtrace_version = brief->gtrace_version,
                                      .saved_unix_ns = clock_read(CLOCK_REALTIME),
                                      .markers = brief->markers,
                                      .incident = brief->incident};
    CLEANUP(examination_deinit)
    struct examination examination = {
        .capsule = &helper.capsule,
        .memory = job_memory_source(&helper.job, &helper.arena),
        .driver = brief->driver,
        .deadline_ns = helper.deadline_ns,
        .on_progress = tell_progress,
        .fetch_code = fetch_code,
        .context = &helper,
    };
    if (strcmp(brief->gtrace_version, PACKAGE_VERSION) == 0)
        examine(&helper, &examination);
    else
        helper.capsule.incident.postmortem.trouble =
            "the gtrace command beside the library is of another version";
    tell_library(&helper, TELL_END);
    return EXIT_SUCCESS;
}
