#include "config.h"

#include "capsule/helper.h"

#include "analyze/common/words.h"
#include "capsule/address_space.h"
#include "capsule/examine.h"
#include "capsule/save.h"
#include "capsule/store.h"
#include "support/clock.h"
#include "support/file.h"
#include "support/isolate.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

/* For killing a child and telling the library, before it stops listening. */
#define WINDING_UP_NS (400 * NS_PER_MS)

struct saving {
    const struct brief *brief;
    int file;
    bool is_saved;
    char trouble[TROUBLE_SIZE];
};

struct helper {
    struct brief brief;
    struct arena arena;
    uint64_t deadline_ns;
    struct capsule capsule;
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
    CLEANUP(descriptor_close) int file = record_to_file(&postmortem_schema, postmortem);
    channel_send(HELPER_SOCKET, &(struct message){.kind = kind}, file);
}

static void tell_progress(const struct examination *examination)
{
    tell_library(examination->context, TELL_PROGRESS);
}

static void save(void *argument)
{
    struct saving *saving = argument;
    saving->is_saved = capsule_save(saving->brief, HELPER_SOCKET, saving->file, saving->trouble);
}

/* In a child, which gives its context back as it ends and leaves this process free to fork. */
static bool make_capsule(struct helper *helper, int file, const char **trouble)
{
    struct saving saving = {.brief = &helper->brief, .file = file};
    char ending[ENDING_SIZE];
    run_isolated(save, &saving, sizeof(saving), time_left(helper), ending);
    if (*ending)
        *trouble =
            words_format(&helper->arena, "the process that reads the job's memory %s", ending);
    else if (*saving.trouble)
        *trouble = words_format(&helper->arena, "%s", saving.trouble);
    if (!saving.is_saved)
        return false;
    helper->capsule_bytes = (uint64_t)lseek(file, 0, SEEK_END);
    lseek(file, 0, SEEK_SET);
    const char *problem = capsule_read(&helper->capsule, file, CAPSULE_MAX_CONTENTS);
    if (problem) {
        capsule_deinit(&helper->capsule);
        *trouble = words_format(&helper->arena, "the capsule could not be read: %s", problem);
    }
    return !problem;
}

/* In a child, since a slow disk must not hold up the reruns. */
static pid_t start_storing(struct helper *helper, int file)
{
    helper->stored = helper->brief.stem ? shared_memory(sizeof(*helper->stored)) : NULL;
    pid_t child = helper->stored ? isolate_fork() : -1;
    if (child == 0) {
        struct mapped_file capsule = mapped_file_open(file);
        if (capsule.bytes)
            capsule_store(helper->stored, helper->brief.stem, capsule.bytes, capsule.size,
                          helper->brief.size_limit);
        _exit(EXIT_SUCCESS);
    }
    return child;
}

/* Gives why there is no capsule, or NULL. */
static const char *finish_storing(struct helper *helper, pid_t child)
{
    if (child < 0)
        return helper->brief.stem ? "no process could be started to write it" : NULL;
    char ending[ENDING_SIZE] = "";
    isolate_await(child, time_left(helper), ending);
    if (helper->stored->is_whole)
        return NULL;
    if (*helper->stored->refusal)
        return helper->stored->refusal;
    unlink(helper->stored->partial);
    return "it could not be written in time";
}

static void examine(struct helper *helper, int file, const char *trouble)
{
    struct trace_postmortem *postmortem = &helper->capsule.incident.postmortem;
    CLEANUP(examination_deinit)
    struct examination examination = {
        .capsule = &helper->capsule,
        .driver = helper->brief.driver,
        .deadline_ns = helper->deadline_ns,
        .on_progress = tell_progress,
        .context = helper,
    };
    if (!examination_begin(&examination)) {
        postmortem->trouble = "the helper ran out of memory";
    } else if (!examination_has_material(&examination)) {
        postmortem->unkept = "nothing in it could be shown or run";
    } else {
        tell_library(helper, TELL_PROGRESS);
        pid_t storing = start_storing(helper, file);
        if (!trouble)
            examination_rerun(&examination);
        postmortem->unkept = finish_storing(helper, storing);
    }
    postmortem->trouble = trouble ? trouble : postmortem->trouble;
    tell_library(helper, TELL_END);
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

    const char *trouble = NULL;
    CLEANUP(descriptor_close) int file = memory_file(NULL, 0);
    if (strcmp(brief->gtrace_version, PACKAGE_VERSION) != 0) {
        trouble = "the gtrace command beside the library is of another version";
    } else if (make_capsule(&helper, file, &trouble)) {
        examine(&helper, file, trouble);
        return EXIT_SUCCESS;
    }
    helper.capsule.incident.postmortem.trouble = trouble;
    tell_library(&helper, TELL_END);
    return EXIT_SUCCESS;
}
