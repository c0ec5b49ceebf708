/* Ranks, job ids, and the names that traces take. */
#include "support/image.h"
#include "support/suite.h"

#include "record/host/settings.h"
#include "record/writer/claim.h"
#include "record/writer/process.h"
#include "support/words.h"
#include "trace/reader.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

static struct arena arena;
static struct trace_process self = {.pid = 42, .host = "node", .job = "this"};
static bool has_locks = true;

int __real_fcntl(int fd, int command, ...);
int __wrap_fcntl(int fd, int command, ...);
int __wrap_fcntl(int fd, int command, ...)
{
    va_list arguments;
    va_start(arguments, command);
    void *argument = va_arg(arguments, void *);
    va_end(arguments);
    if (has_locks || (command != F_SETLK && command != F_GETLK))
        return __real_fcntl(fd, command, argument);
    errno = ENOLCK;
    return -1;
}

/* The settings are NAME=value, with spaces between them. */
static struct trace_process describe_with(const char *variables)
{
    clearenv();
    char *rest = arena_strdup(&arena, variables);
    for (char *entry; (entry = strtok_r(rest, " ", &rest));)
        putenv(entry);
    struct trace_process process;
    process_describe(&process, &arena);
    return process;
}

enum {
    UNRANKED = -1
};

static const struct {
    const char *variables;
    int rank;
    uint32_t world_size;
    const char *job; /* NULL for one of its own */
} launches[] = {
    {"", UNRANKED, 0, NULL},
    {"RANK=many", UNRANKED, 0, NULL},
    {"RANK=-1", UNRANKED, 0, NULL},
    {"RANK=1 WORLD_SIZE=2 TORCHELASTIC_RUN_ID=none", 1, 2, NULL},
    {"RANK=1 WORLD_SIZE=2 TORCHELASTIC_RUN_ID=ab TORCHELASTIC_RESTART_COUNT=3", 1, 2,
     "torchrun-ab-restart3"},
    {"RANK=9 WORLD_SIZE=16 LOCAL_WORLD_SIZE=8 MASTER_ADDR=m MASTER_PORT=1", 9, 16, "16-ranks-m:1-"},
    {"OMPI_COMM_WORLD_RANK=3 OMPI_COMM_WORLD_SIZE=4 PMIX_NAMESPACE=n SLURM_PROCID=0", 3, 4,
     "mpi-n"},
    {"PMI_RANK=0 PMI_SIZE=2", 0, 2, NULL},
    {"SLURM_PROCID=0 SLURM_NTASKS=8 SLURM_JOB_ID=5 SLURM_STEP_ID=2", 0, 8, "slurm-5.2-0"},
    {"RANK=7 WORLD_SIZE=8 SLURM_PROCID=1 SLURM_NTASKS=2 SLURM_JOB_ID=5 SLURM_STEP_ID=2", 7, 8,
     "slurm-5.2-0"},
    /* A batch script, salloc's shell and `srun --pty bash`. */
    {"SLURM_PROCID=0 SLURM_NTASKS=8 SLURM_JOB_ID=5 SLURM_TASK_PID=9", UNRANKED, 0, NULL},
    {"SLURM_PROCID=0 SLURM_NTASKS=8 SLURM_JOB_ID=5 SLURM_TASK_PID=9 SLURM_STEP_ID=4294967290",
     UNRANKED, 0, NULL},
    {"SLURM_PROCID=0 SLURM_NTASKS=1 SLURM_JOB_ID=5 SLURM_STEP_ID=0", UNRANKED, 0, NULL},
};

START_TEST(launchers_give_ranks_and_jobs)
{
    struct trace_process process = describe_with(launches[_i].variables);
    ck_assert_int_eq(process.ranked ? (int)process.rank : UNRANKED, launches[_i].rank);
    ck_assert_uint_eq(process.world_size, launches[_i].world_size);
    ck_assert_str_eq(process.job, launches[_i].job ? launches[_i].job : process.lineage);
    ck_assert(process.job_reusable == (launches[_i].job != NULL));
    settings.job = "given";
    ck_assert_str_eq(describe_with(launches[_i].variables).job, "given");
}
END_TEST

static const struct {
    const char *variables;
    uint64_t mebibytes;
} limits[] = {
    {"", 1024},
    {"RANK=3 WORLD_SIZE=8", 128},
    {"RANK=3 WORLD_SIZE=1024", 16},
    {"RANK=3 WORLD_SIZE=8 GTRACE_MAX_SIZE=", 128},
    {"RANK=3 WORLD_SIZE=8 GTRACE_MAX_SIZE=1G", 1024},
    {"RANK=3 WORLD_SIZE=8 GTRACE_MAX_SIZE=off", 0},
};

START_TEST(ranks_share_the_default_size_limit)
{
    describe_with(limits[_i].variables);
    settings_read();
    ck_assert_uint_eq(describe_with(limits[_i].variables).max_size, limits[_i].mebibytes << 20);
}
END_TEST

START_TEST(no_secret_is_stored)
{
    struct trace_process process =
        describe_with("HF_TOKEN=a HOME=/ CUDA_VISIBLE_DEVICES=1 CUDA_LICENSE_KEY=b RANK=0 "
                      "RANKING=c GTRACE_AUDIT=1");
    ck_assert_uint_eq(process.environment.count, 3);
    ck_assert_str_eq(process.environment.items[0], "CUDA_VISIBLE_DEVICES=1");
    ck_assert_str_eq(process.environment.items[1], "RANK=0");
    ck_assert_str_eq(process.environment.items[2], "GTRACE_AUDIT=1");
    ck_assert_ptr_nonnull(strstr(process.command.items[0], "test_claim"));
}
END_TEST

static const struct {
    const char *pattern;
    bool ranked;
    const char *wanted, *second;
} patterns[] = {
    {NULL, false, "/a%p/trace.zst", "/a%p/trace.pid42.zst"},
    {NULL, true, "/a%p/trace.rank3.zst", "/a%p/trace.pid42.zst"},
    {"%h-%p-%r-%%p-%x%.zst", true, "/a%p/node-42-3-%p-%x%.zst", "/a%p/node-42-3-%p-%x%.pid42.zst"},
    {"/b/out", true, "/b/out", "/b/out.pid42"},
    {"b/", true, "/a%p/b/trace.rank3.zst", "/a%p/b/trace.pid42.zst"},
    {"/proc", false, "/proc/trace.zst", "/proc/trace.pid42.zst"},
};

START_TEST(patterns_give_names)
{
    self.directory = "/a%p";
    self.ranked = patterns[_i].ranked;
    self.rank = 3;
    struct names names;
    struct path path;
    ck_assert(names_init(&names, patterns[_i].pattern, &self));
    ck_assert(names_candidate(&names, 0, &path));
    ck_assert_str_eq(path.text, patterns[_i].wanted);
    ck_assert(names_candidate(&names, 1, &path));
    ck_assert_str_eq(path.text, patterns[_i].second);
}
END_TEST

static void leave_trace(const char *path, const struct trace_process *process, bool failed)
{
    CLEANUP(image_deinit) struct image image = {0};
    image_add_process(&image, process);
    if (failed)
        image_add_incident(&image, &(struct trace_incident){.kind = GTRACE_INCIDENT_FAULT});
    image_save(&image, path);
}

static const char *job_at(const char *path)
{
    struct trace_refusal refusal;
    CLEANUP(trace_reader_cleanup) struct trace_reader *reader = trace_reader_open(path, &refusal);
    return reader ? arena_strdup(&arena, trace_reader_process(reader)->job) : NULL;
}

/* Gives the name that was claimed, without its folder. */
static const char *claim(void)
{
    struct names names;
    struct claim claimed;
    ck_assert(names_init(&names, NULL, &self));
    ck_assert(claim_name(&claimed, &names, &self));
    return arena_strdup(&arena, basename(claimed.path.text));
}

START_TEST(a_new_trace_is_private)
{
    self.directory = enter_scratch_folder();
    if (_i)
        close(creat("trace.zst", 0644));
    ck_assert_str_eq(claim(), "trace.zst");
    struct stat status;
    ck_assert_int_eq(stat("trace.zst", &status), 0);
    ck_assert_int_eq(status.st_mode & 0777, 0600);
}
END_TEST

START_TEST(reruns_keep_the_previous_trace_and_every_failure)
{
    has_locks = _i;
    self.directory = enter_scratch_folder();
    static const char *const runs[] = {"failed 1", "clean 2",  "clean 3",
                                       "failed 4", "failed 5", "6"};
    for (size_t i = 0; i < COUNT_OF(runs); i++) {
        self.job = runs[i];
        ck_assert_str_eq(claim(), "trace.zst");
        leave_trace("trace.zst", &self, *runs[i] == 'f');
        ck_assert_pstr_eq(job_at("trace.zst.old"), i ? runs[i - 1] : NULL);
    }
    ck_assert_pstr_eq(job_at("trace.zst.old.1"), "failed 1");
    ck_assert_pstr_eq(job_at("trace.zst.old.2"), "failed 4");
    ck_assert_int_ne(access("trace.zst.old.3", F_OK), 0);
}
END_TEST

START_TEST(a_finished_process_of_the_same_job_keeps_its_file)
{
    self.directory = enter_scratch_folder();
    leave_trace("trace.zst", &self, false);
    ck_assert_str_eq(claim(), "trace.pid42.zst");
    leave_trace("trace.pid42.zst", &self, false);
    ck_assert_str_eq(claim(), "trace.pid42-2.zst");
}
END_TEST

START_TEST(a_rank_that_starts_anew_under_the_same_launcher_is_a_rerun)
{
    self.directory = enter_scratch_folder();
    self.job_reusable = true;
    self.lineage = "first";
    leave_trace("trace.zst", &self, true);
    ck_assert_str_eq(claim(), "trace.pid42.zst");
    self.lineage = "second";
    ck_assert_str_eq(claim(), "trace.zst");
}
END_TEST

static void write_text(const char *path)
{
    FILE *file = fopen(path, "w");
    ck_assert(file && fputs("precious", file) >= 0 && fclose(file) == 0);
}

START_TEST(what_is_not_a_trace_is_left_alone)
{
    self.directory = enter_scratch_folder();
    write_text(_i == 0 ? "trace.zst" : "target");
    if (_i == 1 || _i == 2)
        ck_assert_int_eq(symlink(_i == 1 ? "target" : "absent", "trace.zst"), 0);
    if (_i == 3 || _i == 4)
        ck_assert_int_eq(_i == 3 ? mkfifo("trace.zst", 0600) : mkdir("trace.zst", 0700), 0);
    struct stat before, after;
    ck_assert_int_eq(lstat("trace.zst", &before), 0);
    ck_assert_str_eq(claim(), "trace.pid42.zst");
    ck_assert_int_eq(lstat("trace.zst", &after), 0);
    ck_assert(before.st_ino == after.st_ino && before.st_size == after.st_size);
    ck_assert_int_ne(access("absent", F_OK), 0);
}
END_TEST

START_TEST(a_foreign_old_file_is_not_overwritten)
{
    self.directory = enter_scratch_folder();
    write_text("trace.zst.old");
    leave_trace("trace.zst", &(struct trace_process){.job = "earlier"}, false);
    ck_assert_str_eq(claim(), "trace.zst");
    ck_assert_ptr_null(job_at("trace.zst.old"));
    ck_assert_pstr_eq(job_at("trace.zst.old.1"), "earlier");
}
END_TEST

START_TEST(a_guard_left_by_a_killed_process_expires)
{
    self.directory = enter_scratch_folder();
    leave_trace("trace.zst", &(struct trace_process){.job = "earlier"}, false);
    ck_assert_int_eq(mkdir("trace.zst.claim", 0700), 0);
    ck_assert_str_eq(claim(), "trace.pid42.zst");
    ck_assert_int_eq(utimes("trace.zst.claim", (struct timeval[2]){0}), 0);
    ck_assert_str_eq(claim(), "trace.zst");
    ck_assert_int_ne(access("trace.zst.claim", F_OK), 0);
}
END_TEST

/* Claims a name when the start closes, writes its trace, and stays until the finish closes. */
static void race(int start, int claimed, int finish)
{
    char byte;
    process_describe(&self, &arena);
    self.job = words_format(&arena, "%u", self.pid);
    struct names names;
    struct claim won;
    CLEANUP(image_deinit) struct image image = {0};
    image_add_process(&image, &self);
    bool written = read(start, &byte, 1) == 0 && names_init(&names, NULL, &self) &&
                   claim_name(&won, &names, &self) &&
                   handle_write(&won.handle, image.bytes.data, image.bytes.size, 0);
    close(claimed);
    written &= read(finish, &byte, 1) == 0;
    _exit(!(written && handle_is_at(&won.handle, won.path.text)));
}

START_TEST(racing_processes_each_get_a_file)
{
    enum {
        RACERS = 12
    };
    has_locks = _i % 2;
    clearenv();
    enter_scratch_folder();
    leave_trace("trace.zst", &(struct trace_process){.job = "earlier"}, true);
    int start[2], claimed[2], finish[2];
    ck_assert(pipe(start) == 0 && pipe(claimed) == 0 && pipe(finish) == 0);
    pid_t racers[RACERS];
    for (int i = 0; i < RACERS; i++) {
        racers[i] = fork();
        if (racers[i] == 0 && close(start[1]) == 0 && close(finish[1]) == 0)
            race(start[0], claimed[1], finish[0]);
    }
    char byte;
    ck_assert(close(claimed[1]) == 0 && close(start[1]) == 0 && read(claimed[0], &byte, 1) == 0);
    close(finish[1]);
    for (int i = 0, status; i < RACERS; i++) {
        ck_assert(waitpid(racers[i], &status, 0) == racers[i] && status == 0);
        const char *job = job_at(words_format(&arena, "trace.pid%d.zst", racers[i]));
        ck_assert_pstr_eq(job ? job : job_at("trace.zst"), words_format(&arena, "%d", racers[i]));
    }
    ck_assert_pstr_eq(job_at("trace.zst.old"), "earlier");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite =
        SUITE_OF("claim", no_secret_is_stored, a_finished_process_of_the_same_job_keeps_its_file,
                 a_rank_that_starts_anew_under_the_same_launcher_is_a_rerun,
                 a_foreign_old_file_is_not_overwritten, a_guard_left_by_a_killed_process_expires);
    suite_add_loop(suite, launchers_give_ranks_and_jobs, COUNT_OF(launches));
    suite_add_loop(suite, ranks_share_the_default_size_limit, COUNT_OF(limits));
    suite_add_loop(suite, patterns_give_names, COUNT_OF(patterns));
    suite_add_loop(suite, a_new_trace_is_private, 2);
    suite_add_loop(suite, reruns_keep_the_previous_trace_and_every_failure, 2);
    suite_add_loop(suite, what_is_not_a_trace_is_left_alone, 5);
    suite_add_loop(suite, racing_processes_each_get_a_file, 8);
    return suite;
}
