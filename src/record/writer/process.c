#include "config.h"

#include "record/writer/process.h"

#include "record/host/settings.h"
#include "record/writer/lineage.h"
#include "record/writer/rank.h"
#include "support/clock.h"
#include "support/words.h"
#include "trace/liveness.h"
#include "trace/redact.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/timex.h>
#include <unistd.h>

enum {
    LONGEST_COMMAND = 64 * 1024,
    LONGEST_NAME = 128,
    LEAST_SHARE = 16 << 20, /* of the default size limit */
};

static void describe_command(struct trace_process *process, struct arena *arena)
{
    CLEANUP(buffer_deinit) struct buffer line = {0};
    lineage_read(process->pid, "cmdline", &line);
    if (line.size > LONGEST_COMMAND)
        line.size = LONGEST_COMMAND;
    const char *words = buffer_text(&line);
    /* A program that sets its title pads the rest of the line with zeros. */
    while (line.size > 1 && !line.data[line.size - 1] && !line.data[line.size - 2])
        line.size--;
    for (size_t at = 0; !line.failed && at < line.size; at += strlen(words + at) + 1)
        (void)array_append(arena, &process->command, arena_strdup(arena, words + at));
}

static bool is_stored(const char *name)
{
    static const char *const prefixes[] = {"CUDA_", "GTRACE_", "NVIDIA_VISIBLE_DEVICES",
                                           "PYTORCH_CUDA_ALLOC_CONF"};
    static const char *const secrets[] = {"AUTH", "CREDENTIAL", "KEY", "PASS", "SECRET", "TOKEN"};
    for (size_t i = 0; i < COUNT_OF(secrets); i++) {
        if (strcasestr(name, secrets[i]))
            return false;
    }
    for (size_t i = 0; i < COUNT_OF(prefixes); i++) {
        if (strncmp(name, prefixes[i], strlen(prefixes[i])) == 0)
            return true;
    }
    return rank_is_variable(name);
}

static void describe_environment(struct trace_process *process, struct arena *arena)
{
    for (char **entry = environ; entry && *entry; entry++) {
        char name[LONGEST_NAME] = "";
        size_t length = strcspn(*entry, "=");
        if (length < sizeof(name) && is_stored(memcpy(name, *entry, length)))
            (void)array_append(arena, &process->environment, arena_strdup(arena, *entry));
    }
}

static uint64_t age_at_start(uint64_t start_ticks)
{
    uint64_t born_ns = start_ticks * (NS_PER_SECOND / (uint64_t)sysconf(_SC_CLK_TCK));
    uint64_t began_ns = clock_read(CLOCK_BOOTTIME) - clock_now();
    return born_ns && born_ns < began_ns ? began_ns - born_ns : 0;
}

static void describe_clock(struct trace_process *process)
{
    process->started_unix_ns = clock_read(CLOCK_REALTIME) - clock_now();
    /* adjtimex can also set the clock, so system-call filters such as systemd's kill its caller. */
    if (prctl(PR_GET_SECCOMP) != 0)
        return;
    struct timex state = {0};
    int result = adjtimex(&state);
    if (result >= 0 && result != TIME_ERROR && state.maxerror > 0)
        process->clock_error_ns = (uint64_t)state.maxerror * NS_PER_US;
}

/* Without /proc, the time of day has to tell this process from an earlier one with its pid. */
static const char *name_lineage(const struct trace_process *process, uint32_t root,
                                struct arena *arena)
{
    struct process_identity identity = {.start_ticks = process->started_unix_ns};
    process_identify(root, &identity);
    return words_format(arena, "%s-%u-%llu", process->host ? process->host : "", root,
                        (unsigned long long)identity.start_ticks);
}

/* Ranks share a lineage only if one traced process on one host started them all. */
static const char *shared_job(const struct rank *rank, uint32_t root, struct arena *arena)
{
    const char *id = rank_launcher_id(arena);
    if (id || !rank->variable || rank->world_size == 1)
        return id;
    bool started_apart = lineage_started_with(root, rank->variable) || rank_spans_hosts(rank);
    return started_apart ? rank_group_id(arena, rank) : NULL;
}

static void describe_job(struct trace_process *process, struct arena *arena)
{
    struct rank rank = rank_read();
    process->ranked = rank.variable != NULL;
    process->rank = rank.number;
    process->world_size = rank.world_size;
    uint32_t root = lineage_root();
    process->lineage = name_lineage(process, root, arena);
    process->job = settings.job;
    if (process->job)
        return;
    const char *shared = shared_job(&rank, root, arena);
    process->job_reusable = shared != NULL;
    process->job = shared ? shared : process->lineage;
    if (process->job && rank_restarts())
        process->job = words_format(arena, "%s-restart%u", process->job, rank_restarts());
}

static uint64_t own_size_limit(uint32_t world_size)
{
    if (settings.max_size_given || world_size <= 1)
        return settings.max_size;
    uint64_t share = settings.max_size / world_size;
    return share > LEAST_SHARE ? share : LEAST_SHARE;
}

void process_describe(struct trace_process *process, struct arena *arena)
{
    char host[HOST_NAME_MAX + 1] = "", directory[PATH_MAX];
    gethostname(host, sizeof(host) - 1);
    struct process_identity identity = {0};
    process_identify((uint32_t)getpid(), &identity);
    *process = (struct trace_process){
        .gtrace_version = PACKAGE_VERSION,
        .pid = (uint32_t)getpid(),
        .parent_pid = (uint32_t)getppid(),
        .start_ticks = identity.start_ticks,
        .age_ns = age_at_start(identity.start_ticks),
        .host = arena_strdup(arena, host),
        .directory = arena_strdup(arena, getcwd(directory, sizeof(directory))),
        .markers = settings.markers,
        .tier_asked = settings.tier,
        .blocked_from_ns = TRACE_BLOCKED_NS,
    };
    describe_command(process, arena);
    describe_environment(process, arena);
    trace_redact_process(process, arena);
    describe_clock(process);
    describe_job(process, arena);
    process->max_size = own_size_limit(process->world_size);
}
