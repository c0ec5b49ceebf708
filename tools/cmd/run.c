#include "cli/child.h"
#include "cli/command.h"
#include "cli/variables.h"
#include "load/folder.h"
#include "load/job.h"

#include "support/parse.h"
#include "support/shell.h"
#include "support/words.h"

#include "report/text/text.h"
#include "support/clock.h"

#include <errno.h>
#include <glob.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

/* What tells this run's traces from others in the same folder. */
struct run {
    const char *fresh_job; /* NULL when the id is shared with other runs */
    uint64_t started_unix_ns;
    char host[HOST_NAME_MAX + 1];
    pid_t only_family_of; /* 0 for any process */
};

/* Under srun or mpirun every rank has its own gtrace, and the launcher's id must tie them. */
static bool is_one_of_many_ranks(void)
{
    static const char *const sizes[] = {"SLURM_STEP_NUM_TASKS", "OMPI_COMM_WORLD_SIZE", "PMI_SIZE",
                                        "WORLD_SIZE"};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        const char *text = getenv(sizes[i]);
        uint64_t size;
        if (text && parse_number(text, &size) && size > 1)
            return true;
    }
    return false;
}

static struct run start_run(const struct arguments *arguments, struct arena *arena)
{
    struct run run = {.started_unix_ns = clock_read(CLOCK_REALTIME)};
    gethostname(run.host, sizeof(run.host) - 1);
    const char *inherited = getenv("GTRACE_JOB");
    if (!arguments->options[SETTING_JOB].given && !(inherited && *inherited) &&
        !is_one_of_many_ranks()) {
        uint64_t id = hash_bytes(hash_mix(run.started_unix_ns, (uint64_t)getpid()), run.host,
                                 strlen(run.host));
        run.fresh_job = words_format(arena, "run-%016" PRIx64, id);
    }
    return run;
}

/* An absolute name keeps the traces where they will be looked for, if the program moves. */
static const char *anchored_output(struct arena *arena)
{
    const char *output = getenv("GTRACE_OUTPUT");
    char folder[PATH_MAX];
    output = output ? output : "";
    if (*output == '/' || !getcwd(folder, sizeof(folder)))
        return output;
    CLEANUP(buffer_deinit) struct buffer path = {0};
    for (const char *at = folder; *at; at++)
        buffer_printf(&path, *at == '%' ? "%%%c" : "%c", *at);
    return words_format(arena, "%s/%s", buffer_text(&path), output);
}

static bool export_variables(const variable_list *variables, const struct run *run,
                             const char **output, struct arena *arena)
{
    array_for_each(variable, variables) {
        if (setenv(variable->name, variable->value, true) != 0)
            return false;
    }
    const char *asked = getenv("GTRACE_OUTPUT");
    *output = words_format(arena, "%s", asked ? asked : "");
    const char *anchored = anchored_output(arena);
    return (!*anchored || setenv("GTRACE_OUTPUT", anchored, true) == 0) &&
           (!run->fresh_job || setenv("GTRACE_JOB", run->fresh_job, true) == 0);
}

static bool is_of_run(const struct trace_process *process, const void *context)
{
    const struct run *run = context;
    if (run->fresh_job)
        return process->job && strcmp(process->job, run->fresh_job) == 0;
    uint32_t family = (uint32_t)run->only_family_of;
    return process->started_unix_ns >= run->started_unix_ns && process->host &&
           strcmp(process->host, run->host) == 0 &&
           (!family || process->pid == family || process->parent_pid == family);
}

/* The folder part of GTRACE_OUTPUT as a pattern for glob(), with * for %p, %h and %r. */
static const char *folder_pattern(const char *folder, struct arena *arena)
{
    CLEANUP(buffer_deinit) struct buffer pattern = {0};
    for (const char *at = folder; *at; at++) {
        bool placeholder = *at == '%' && at[1] && strchr("phr", at[1]);
        at += placeholder || (*at == '%' && at[1] == '%');
        buffer_printf(&pattern, !placeholder && strchr("*?[\\", *at) ? "\\%c" : "%c",
                      placeholder ? '*' : *at);
    }
    return words_format(arena, "%s", buffer_text(&pattern));
}

static trace_strings list_candidates(const char *output, struct arena *arena)
{
    bool names_folder = !*basename(output) || is_folder(output);
    const char *folder = names_folder ? output : folder_of(output, arena);
    const char *stem = names_folder ? "trace" : name_stem(output, arena);
    trace_strings paths = {0};
    glob_t folders = {0};
    if (!*folder)
        folder_list(&paths, "", stem, arena);
    else if (glob(folder_pattern(folder, arena), 0, NULL, &folders) == 0) {
        for (size_t i = 0; i < folders.gl_pathc; i++)
            folder_list(&paths, folders.gl_pathv[i], stem, arena);
    }
    globfree(&folders);
    return paths;
}

static bool has_errors(const struct summary *summary)
{
    return summary->errors.count || summary->refusal.signature;
}

/* In a process of its own, which may have to start anew to get the job's addresses. */
static bool rerun_from_capsule(const struct trace_incident *incident, const char *trace)
{
    if (!incident || !incident->postmortem.lacked_room || !incident->postmortem.capsule)
        return false;
    warn("the GPU was too full to run the suspects again, so that is done now");
    char *command[] = {"/proc/self/exe", "replay", "--update", "--timeout", "60", "--",
                       (char *)trace,    NULL};
    return child_run(command).status == 0;
}

static void report_run(struct run run, const char *output, const struct child *child,
                       bool may_rerun)
{
    CLEANUP(loaded_job_deinit) struct loaded_job loaded = {0};
    trace_strings paths = list_candidates(output, &loaded.arena);
    run.only_family_of = child->pid;
    loaded_job_add(&loaded, &paths, is_of_run, &run);
    run.only_family_of = 0;
    if (!loaded.job.members.count && !run.fresh_job)
        loaded_job_add(&loaded, &paths, is_of_run, &run);
    if (!loaded.job.members.count) {
        warn("no trace was written: the command never used CUDA, unless a message above gives "
             "another cause");
        return;
    }

    const char *path = loaded_job_choose(&loaded, NULL);
    bool command_failed = child->status != 0;
    if ((!loaded.job.focus && !command_failed && !job_first_nan(&loaded.job)) ||
        !loaded_job_finish(&loaded, path, 0))
        return;
    if (may_rerun && rerun_from_capsule(loaded.chosen.diagnosis.incident, path)) {
        report_run(run, output, child, false);
    } else if (loaded.chosen.diagnosis.incident || loaded.chosen.diagnosis.rejection.kind ||
               loaded.chosen.diagnosis.ending.quiet_ns ||
               loaded.chosen.diagnosis.facts.status.nan_ns ||
               (command_failed && loaded.report.job && loaded.job.focus) ||
               (command_failed && has_errors(&loaded.chosen.summary))) {
        struct printer out = printer_for(stderr);
        print(&out, "\n");
        text_report(&out, &loaded.report, false);
    } else if (command_failed) {
        CLEANUP(buffer_deinit) struct buffer quoted = {0};
        shell_append_word(&quoted, path);
        warn("the command %s, but no GPU fault was recorded. For more: gtrace show %s",
             WIFSIGNALED(child->status)
                 ? words_format(&loaded.arena, "died of %s",
                                words_signal(&loaded.arena, (uint32_t)WTERMSIG(child->status)))
                 : "failed",
             buffer_text(&quoted));
    }
}

static int run_traced(const struct arguments *arguments)
{
    if (!arguments->operand_count)
        return usage_error(arguments->command, "no command to run");
    CLEANUP(arena_deinit) struct arena arena = {0};
    variable_list variables = {0};
    if (!variables_collect(&variables, arguments, &arena))
        return EXIT_FAILURE;
    struct run run = start_run(arguments, &arena);
    const char *output;
    if (!export_variables(&variables, &run, &output, &arena))
        return fail("cannot set the environment: %s", strerror(errno));

    struct child child = child_run(arguments->operands);
    if (child.started) {
        /* In one piece, so that the reports of several ranks do not mix. */
        setvbuf(stderr, NULL, _IOFBF, 0);
        report_run(run, output, &child,
                   !WIFSIGNALED(child.status) || WTERMSIG(child.status) == SIGABRT);
        fflush(stderr);
    }
    return child_imitate(&child);
}

const struct command run_command = {
    .name = "run",
    .summary = "run a command with tracing on",
    .operands = "[--] COMMAND [ARGUMENT...]",
    .max_operands = SIZE_MAX,
    .runs_a_command = true,
    .description = "Runs the command, and all that it starts, with tracing on. After a failure the "
                   "report goes to standard error. Signals are passed on, and gtrace ends as the "
                   "command did; with 127 if it was not found, and 126 if it could not be run. "
                   "Each option --some-name sets the variable GTRACE_SOME_NAME.",
    .examples = "gtrace run python train.py\n"
                "gtrace run --profile=timing -o step.zst python train.py --steps 20\n"
                "gtrace run --hang-seconds 10 torchrun --nproc-per-node 8 train.py",
    .options = setting_options,
    .option_count = SETTING_COUNT,
    .run = run_traced,
};
