#include "config.h"

#include "record/postmortem/postmortem.h"

#include "analyze/blame/blame.h"
#include "capsule/capsule.h"
#include "record/cuda/cupti_search.h"
#include "record/cuda/driver.h"
#include "record/host/mode.h"
#include "record/host/notice.h"
#include "record/host/own_thread.h"
#include "record/host/settings.h"
#include "record/postmortem/answers.h"
#include "record/postmortem/launcher.h"
#include "record/writer/output.h"
#include "record/writer/rank.h"
#include "support/clock.h"
#include "support/file.h"
#include "support/map.h"
#include "support/units.h"
#include "trace/errors.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

/* For writing the last results before the job goes on. */
#define WRITING_NS (300 * NS_PER_MS)
/* Each update writes the whole incident again. */
#define PROGRESS_EVERY_NS NS_PER_SECOND
#define TRACE_SUFFIX ".zst"
#define POLICY_ON "GTRACE_POSTMORTEM is on"
#define POLICY_OFF "GTRACE_POSTMORTEM is off"

enum helper_state {
    HELPER_RUNNING,
    HELPER_FINISHED,
    HELPER_NOT_STARTED,
    HELPER_DIED,
    HELPER_LATE,
};

/* What the trace says if these results are its last. */
static const char *const troubles[] = {
    [HELPER_RUNNING] = "the helper had not finished when the trace was last written",
    [HELPER_FINISHED] = "the helper's results were lost",
    [HELPER_NOT_STARTED] = "the helper could not be started",
    [HELPER_DIED] = "the helper crashed or was killed",
    [HELPER_LATE] = "its time ran out",
};

static struct sockaddr_un rerun_lock; /* its family is 0 unless this process is a rank */

static int helper_socket = -1;
static atomic_int socket_users;
static uint64_t helper_deadline_ns;
static void (*tell_end)(void);
static _Atomic enum helper_state helper_state;
static atomic_int results_file = -1; /* the latest, until it is collected */
static _Atomic uint64_t held_until_ns;

/* The incident thread's own. */
static struct arena results;
static uint64_t collected_ns;
static bool is_running;

/* The name of an abstract socket, which needs no folder and ends with its process. */
static void name_rerun_lock(void)
{
    CLEANUP(arena_deinit) struct arena arena = {0};
    struct rank rank = rank_read();
    if (!rank.variable)
        return;
    const char *job = settings.job ? settings.job : rank_launcher_id(&arena);
    rerun_lock.sun_family = AF_UNIX;
    snprintf(rerun_lock.sun_path + 1, sizeof(rerun_lock.sun_path) - 1, "gtrace-reruns-%" PRIx64,
             hash_text(geteuid(), job ? job : rank_group_id(&arena, &rank)));
}

/* Each rerun that fails is another fault, and a cluster's monitor may drain a node for a burst. */
static bool another_rank_reruns(void)
{
    int lock = rerun_lock.sun_family ? socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0) : -1;
    if (lock < 0 || bind(lock, (const struct sockaddr *)&rerun_lock, sizeof(rerun_lock)) == 0)
        return false;
    bool is_taken = errno == EADDRINUSE;
    close(lock);
    return is_taken;
}

void postmortem_prepare(void)
{
    if (!settings.postmortem)
        return;
    launcher_prepare();
    name_rerun_lock();
}

void postmortem_expect(uint64_t time_ns)
{
    if (launcher_has_program())
        held_until_ns = time_ns + settings.postmortem_ns;
}

static enum helper_state serve_one(void)
{
    uint64_t now_ns = clock_now();
    struct pollfd readable = {helper_socket, POLLIN, 0};
    if (now_ns >= helper_deadline_ns)
        return HELPER_LATE;
    uint64_t left_ms = (helper_deadline_ns - now_ns) / NS_PER_MS + 1;
    if (poll(&readable, 1, left_ms < INT32_MAX ? (int)left_ms : INT32_MAX) <= 0)
        return HELPER_RUNNING;
    struct message message;
    CLEANUP(descriptor_close) int file = -1;
    errno = 0;
    if (!channel_receive(helper_socket, &message, &file)) {
        if (errno == EAGAIN)
            return HELPER_RUNNING; /* another thread took it */
        return clock_now() + WRITING_NS >= helper_deadline_ns ? HELPER_LATE : HELPER_DIED;
    }
    if ((message.kind == TELL_PROGRESS || message.kind == TELL_END) && file >= 0)
        file = atomic_exchange(&results_file, file);
    if (message.kind == TELL_END)
        return HELPER_FINISHED;
    answer_helper(helper_socket, &message, file);
    return HELPER_RUNNING;
}

static void leave_socket(void)
{
    if (--socket_users == 0)
        descriptor_close(&helper_socket);
}

/* The first thread to learn of the end says what it was, and wakes the others. */
static void serve(void)
{
    enum helper_state state = HELPER_RUNNING;
    while (state == HELPER_RUNNING && helper_state == HELPER_RUNNING)
        state = serve_one();
    if (state != HELPER_RUNNING &&
        atomic_compare_exchange_strong(&helper_state, &(enum helper_state){HELPER_RUNNING},
                                       state)) {
        shutdown(helper_socket, SHUT_RDWR);
        tell_end();
    }
    leave_socket();
}

/* Why there is to be none, or NULL. */
static const char *objection(const struct trace_incident *incident)
{
    if (!settings.postmortem)
        return POLICY_OFF;
    if (!output_path())
        return "there is no trace to write them to";
    if (!mode_asks_driver())
        return "with GTRACE_MARKERS off, the kernels' parameters are not recorded";
    if (incident->shared_server)
        return "under MPS, a second fault would end other processes' work too";
    if (error_info(incident->error)->outside || error_info(incident->error)->hardware)
        return "the GPU itself may have failed";
    return launcher_has_program() ? NULL : "no gtrace command is installed beside libgtrace.so";
}

static bool has_suspects(const struct trace_incident *incident)
{
    CLEANUP(arena_deinit) struct arena arena = {0};
    struct blame blame;
    blame_incident(&blame, incident, settings.markers, &arena);
    return blame.suspects.count;
}

static int write_brief(const struct trace_incident *incident, enum kmd_reach reach,
                       uint64_t timeout_ns)
{
    CLEANUP(buffer_deinit) struct buffer stem = {0};
    const char *trace = settings.capsule_size ? output_path() : NULL;
    const char *dot = trace ? strrchr(trace, '.') : NULL;
    if (trace)
        buffer_append(&stem, trace,
                      dot && strcmp(dot, TRACE_SUFFIX) == 0 ? (size_t)(dot - trace)
                                                            : strlen(trace));
    uint64_t limit = settings.capsule_size ? settings.capsule_size : DEFAULT_CAPSULE_SIZE;
    struct brief brief = {
        .gtrace_version = PACKAGE_VERSION,
        .incident = *incident,
        .markers = settings.markers,
        .driver = library_path(driver.cuda_library),
        .stem = trace ? buffer_text(&stem) : NULL,
        .size_limit = limit < CAPSULE_MAX_CONTENTS / 2 ? limit : CAPSULE_MAX_CONTENTS / 2,
        .timeout_ns = timeout_ns,
        .reach = reach,
        .only_reads = another_rank_reruns(),
    };
    return record_to_file(&brief_schema, &brief);
}

static bool start_helper(const struct trace_incident *incident, enum kmd_reach reach,
                         uint64_t timeout_ns)
{
    int ends[2], brief = write_brief(incident, reach, timeout_ns);
    if (brief < 0 || socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0) {
        descriptor_close(&brief);
        return false;
    }
    helper_socket = ends[0];
    fcntl(helper_socket, F_SETFL, O_NONBLOCK);
    launcher_start(ends[1], brief, timeout_ns);
    bool is_served = false;
    socket_users = 1;
    for (int i = 0; i <= READ_SLOTS; i++) {
        socket_users++;
        if (own_thread_start_detached("gtrace-answers", serve))
            is_served = true;
        else
            socket_users--;
    }
    leave_socket();
    return is_served;
}

bool postmortem_plan(struct trace_incident *incident)
{
    struct trace_postmortem *postmortem = &incident->postmortem;
    *postmortem = (struct trace_postmortem){.policy = settings.postmortem ? POLICY_ON : POLICY_OFF};
    bool is_wanted = has_suspects(incident);
    const char *refusal = objection(incident);
    if (is_wanted)
        postmortem->trouble = refusal ? refusal : troubles[HELPER_RUNNING];
    if (!is_wanted || refusal)
        postmortem_release();
    return is_wanted && !refusal;
}

void postmortem_begin(const struct trace_incident *incident, enum kmd_reach reach,
                      void (*on_end)(void))
{
    uint64_t deadline_ns = incident->time_ns + settings.postmortem_ns;
    is_running = true;
    collected_ns = clock_now();
    helper_deadline_ns = deadline_ns - WRITING_NS;
    tell_end = on_end;
    bool has_time = collected_ns + WRITING_NS < deadline_ns;
    if (!has_time || !start_helper(incident, reach, helper_deadline_ns - collected_ns)) {
        helper_state = has_time ? HELPER_NOT_STARTED : HELPER_LATE;
        on_end();
        return;
    }
    char line[256];
    snprintf(
        line, sizeof(line),
        "gtrace: holding the error for up to %s, to read the GPU's memory and run the suspects "
        "again (GTRACE_POSTMORTEM=off skips this)\n",
        format_duration(settings.postmortem_ns).text);
    notice_print(line);
}

static bool take_results(struct trace_postmortem *postmortem)
{
    CLEANUP(descriptor_close) int file = atomic_exchange(&results_file, -1);
    CLEANUP(arena_deinit) struct arena arena = {0};
    struct trace_postmortem taken = {0};
    if (file < 0 || !record_from_file(&postmortem_schema, &taken, file, &arena))
        return false;
    taken.policy = postmortem->policy;
    *postmortem = taken;
    struct arena earlier = results;
    results = arena;
    arena = earlier;
    return true;
}

enum postmortem_news postmortem_collect(struct trace_incident *incident)
{
    enum helper_state state = helper_state;
    if (!is_running || (state == HELPER_RUNNING && clock_now() < collected_ns + PROGRESS_EVERY_NS))
        return POSTMORTEM_NO_NEWS;
    struct trace_postmortem *postmortem = &incident->postmortem;
    bool has_results = take_results(postmortem);
    if (state == HELPER_RUNNING && !has_results)
        return POSTMORTEM_NO_NEWS;
    if (state != HELPER_FINISHED)
        postmortem->trouble = troubles[state];
    else if (!has_results && postmortem->trouble == troubles[HELPER_RUNNING])
        postmortem->trouble = troubles[HELPER_FINISHED];
    collected_ns = clock_now();
    is_running = state == HELPER_RUNNING;
    return is_running ? POSTMORTEM_PROGRESS : POSTMORTEM_ENDED;
}

void postmortem_release(void)
{
    held_until_ns = 0;
}

static bool is_released(void)
{
    return !held_until_ns;
}

void postmortem_hold(void)
{
    clock_wait_for(is_released, held_until_ns);
}
