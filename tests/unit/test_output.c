/* The trace file under trimming and every kind of trouble. Each test has a process of its own. */
#include "support/build.h"
#include "support/suite.h"

#include "record/host/notice.h"
#include "record/host/settings.h"
#include "record/writer/output.h"
#include "support/clock.h"
#include "support/map.h"
#include "support/words.h"
#include "trace/reader.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    EVENTS_A_BATCH = 500,
    LIMIT = 256 * 1024,
    SMALL_DISK = 4 << 20, /* of which half is the reserve */
    MAX_DESCRIPTORS = 1024,
    FAULT = 700
};

static struct arena arena;
static struct trace_dictionary dictionary;
static uint64_t segment, launches;

/* The disk, as the tests make it behave. */
static atomic_bool disk_stalled, disk_full, copies_fail, nameless_files_fail;
static atomic_uint_fast64_t max_disk_use, disk_size = UINT64_C(1) << 40, others_use;

/* The sizes of the open files that the test's scratch folder holds, or would hold. */
static uint64_t disk_use(void)
{
    uint64_t total = 0;
    struct stat status;
    for (int fd = MAX_DESCRIPTORS * 7 / 8; fd < MAX_DESCRIPTORS * 7 / 8 + 8; fd++)
        total += fstat(fd, &status) == 0 ? (uint64_t)status.st_size : 0;
    return total;
}

ssize_t __real_pwrite(int fd, const void *data, size_t size, off_t offset);
ssize_t __wrap_pwrite(int fd, const void *data, size_t size, off_t offset);
ssize_t __wrap_pwrite(int fd, const void *data, size_t size, off_t offset)
{
    while (disk_stalled)
        usleep(1000);
    struct stat status = {0};
    fstat(fd, &status);
    if ((disk_full && offset + (off_t)size > status.st_size) || (copies_fail && !status.st_nlink)) {
        errno = ENOSPC;
        return -1;
    }
    ssize_t written = __real_pwrite(fd, data, size, offset);
    if (disk_use() > max_disk_use)
        max_disk_use = disk_use();
    return written;
}

int __wrap_fstatvfs(int fd, struct statvfs *disk);
int __wrap_fstatvfs(int fd, struct statvfs *disk)
{
    (void)fd;
    *disk = (struct statvfs){
        .f_frsize = 1, .f_blocks = disk_size, .f_bavail = disk_size - others_use - disk_use()};
    return 0;
}

int __real_access(const char *path, int mode);
int __wrap_access(const char *path, int mode);
int __wrap_access(const char *path, int mode)
{
    return nameless_files_fail && strstr(path, "/proc/") ? -1 : __real_access(path, mode);
}

static void start(uint64_t max_size)
{
    clearenv();
    dup2(open("/dev/null", O_WRONLY), STDERR_FILENO);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){MAX_DESCRIPTORS, MAX_DESCRIPTORS});
    settings.max_size = max_size;
    build_signature(&arena, &dictionary, (struct trace_signature){.kind = GTRACE_KIND_LAUNCH});
    clock_start();
    output_start();
}

static bool wait_for_disk(void)
{
    return output_wait(clock_now() + 60 * NS_PER_SECOND);
}

/* As the collector does it. The times are noise, so that the batch takes room. */
static bool queue_batch(size_t events, bool ended)
{
    struct trace_batch batch = {.starts_segment = !segment || output_wants_segment()};
    batch.segment = segment += batch.starts_segment;
    if (batch.starts_segment)
        batch.definitions = dictionary;
    batch.defined_before.signatures = !batch.starts_segment;
    for (size_t i = 0; i < events; i++) {
        launches++;
        build_event(&batch, &dictionary,
                    (struct trace_event){hash_mix(launches, 0), 1, .values = {launches}});
    }
    batch.status = (struct trace_status){clock_now(), .ended = ended};
    batch.status.counts.launches = launches;
    batch.status.counts.lost = output_lost_events();
    bool queued = output_add_batch(&batch);
    trace_columns_deinit(&batch.events);
    return queued;
}

static bool write_batches(int count)
{
    bool written = true;
    for (int i = 0; i < count; i++)
        written = queue_batch(EVENTS_A_BATCH, false) && wait_for_disk();
    return written;
}

static bool write_end(void)
{
    return queue_batch(EVENTS_A_BATCH, true) && wait_for_disk();
}

static bool write_fault(void)
{
    output_add_incident(&(struct trace_incident){GTRACE_INCIDENT_FAULT, .error = FAULT});
    return wait_for_disk();
}

struct contents {
    uint64_t events, first_launch, last_launch;
    uint32_t error;
    struct trace_status status;
    struct trace_condition condition;
};

/* The trace must open and have no damage. */
static struct contents read_trace(const char *path)
{
    struct trace_refusal refusal;
    CLEANUP(trace_reader_cleanup) struct trace_reader *reader = trace_reader_open(path, &refusal);
    ck_assert_msg(reader, "%s: %s", path, refusal.text);
    struct contents contents = {.status = *trace_reader_status(reader)};
    contents.error = trace_reader_incident(reader) ? trace_reader_incident(reader)->error : 0;
    ck_assert_msg(!trace_reader_condition(reader)->checked, "an index was wrong");
    for (const struct trace_reading *reading; (reading = trace_reader_next(reader));) {
        struct trace_events events = trace_events_of(reading->batch, reading->dictionary);
        while (trace_events_next(&events)) {
            contents.last_launch = events.event.values[0];
            contents.first_launch =
                contents.events++ ? contents.first_launch : contents.last_launch;
        }
    }
    contents.condition = *trace_reader_condition(reader);
    ck_assert_uint_eq(contents.condition.damaged_places, 0);
    return contents;
}

/* Every launch is in the trace, or is counted as trimmed or lost. */
static struct contents read_accounted(const char *path)
{
    struct contents contents = read_trace(path);
    ck_assert_uint_eq(
        contents.events + contents.condition.trim.events + contents.status.counts.lost, launches);
    return contents;
}

/* NULL stands for no notice. */
static void assert_notice(const char *words)
{
    struct trace_batch batch = {0};
    ck_assert_uint_eq(notice_export(&batch, &arena, 0), words != NULL);
    array_for_each(note, &batch.notes)
        ck_assert_msg(words && strstr(note->text, words), "%s", note->text);
}

START_TEST(a_healthy_run_is_whole_and_quiet)
{
    const char *folder = enter_scratch_folder();
    start(0);
    ck_assert_str_eq(output_path(), words_format(&arena, "%s/trace.zst", folder));
    ck_assert(write_batches(5) && write_end());
    struct contents contents = read_accounted("trace.zst");
    ck_assert(contents.events == launches && contents.status.ended && contents.condition.live);
    assert_notice(NULL);
}
END_TEST

START_TEST(trimming_keeps_the_limit_the_fault_and_the_recent_past)
{
    enter_scratch_folder();
    nameless_files_fail = _i == 1;
    start(LIMIT);
    ck_assert(write_batches(3) && write_fault());
    for (int i = 0; i < 400; i++)
        ck_assert(_i == 2 ? queue_batch(EVENTS_A_BATCH, false) : write_batches(1));
    ck_assert(write_end());
    struct contents contents = read_accounted("trace.zst");
    ck_assert_uint_eq(contents.error, FAULT);
    ck_assert_uint_eq(contents.first_launch, contents.condition.trim.events + 1);
    ck_assert_uint_gt(contents.condition.size, LIMIT / 8);
    ck_assert_uint_gt(max_disk_use, LIMIT / 2);
    ck_assert_uint_le(max_disk_use, LIMIT);
    assert_notice(NULL);
}
END_TEST

START_TEST(the_limit_holds_when_there_is_no_room_for_a_copy)
{
    enter_scratch_folder();
    copies_fail = true;
    start(LIMIT);
    ck_assert(write_fault() && write_batches(300) && write_end());
    ck_assert_uint_eq(read_accounted("trace.zst").error, FAULT);
    ck_assert_uint_le(max_disk_use, LIMIT);
}
END_TEST

START_TEST(a_limit_that_cannot_hold_is_told)
{
    enter_scratch_folder();
    start(100);
    ck_assert(write_batches(50) && write_end());
    ck_assert_uint_le(read_accounted("trace.zst").events, 4 * EVENTS_A_BATCH);
    assert_notice("GTRACE_MAX_SIZE is too small");
}
END_TEST

START_TEST(the_reserve_of_free_space_is_left_alone)
{
    enter_scratch_folder();
    disk_size = SMALL_DISK;
    start(_i ? 0 : 1 << 30);
    ck_assert(write_fault() && write_batches(1000) && write_end());
    struct contents contents = read_accounted("trace.zst");
    ck_assert(contents.error == FAULT && !contents.status.counts.lost);
    ck_assert_uint_gt(contents.condition.trim.bytes, SMALL_DISK / 2);
    ck_assert_uint_gt(max_disk_use, SMALL_DISK / 4);
    ck_assert_uint_le(max_disk_use, SMALL_DISK / 2);
    assert_notice("nearly full");
}
END_TEST

START_TEST(a_trace_gives_way_when_other_files_need_the_reserve)
{
    enter_scratch_folder();
    disk_size = 2 * SMALL_DISK;
    start(0);
    ck_assert(write_batches(650));
    assert_notice(NULL);
    ck_assert_uint_gt(disk_use(), disk_size / 4);
    others_use = disk_size / 8 * 5;
    ck_assert(write_batches(200) && write_fault() && write_end());
    struct contents contents = read_accounted("trace.zst");
    ck_assert(contents.error == FAULT && contents.last_launch == launches);
    ck_assert_uint_le(disk_use(), disk_size / 8);
}
END_TEST

START_TEST(a_kill_while_trimming_leaves_a_readable_trace)
{
    enter_scratch_folder();
    _Atomic uint64_t *written =
        mmap(NULL, sizeof(*written), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pid_t child = fork();
    if (child == 0) {
        nameless_files_fail = _i % 2;
        start(LIMIT / 4);
        for (write_fault(); write_batches(1);)
            *written = launches;
        _exit(1);
    }
    while (*written < 20 * EVENTS_A_BATCH)
        usleep(1000);
    usleep((useconds_t)(hash_mix((uint64_t)_i, 0) % 3000));
    ck_assert(kill(child, SIGKILL) == 0 && waitpid(child, NULL, 0) == child);
    struct contents contents = read_trace("trace.zst");
    ck_assert_uint_ge(contents.last_launch, *written);
    ck_assert_uint_eq(contents.events + contents.condition.trim.events, contents.last_launch);
    ck_assert(contents.error == FAULT && !contents.condition.live);
}
END_TEST

START_TEST(a_full_disk_costs_only_what_came_meanwhile)
{
    enter_scratch_folder();
    start(0);
    ck_assert(write_batches(3));
    disk_full = true;
    ck_assert(!write_batches(4));
    disk_full = false;
    ck_assert(write_batches(3) && write_end());
    ck_assert_uint_eq(read_accounted("trace.zst").status.counts.lost, 4 * EVENTS_A_BATCH);
    assert_notice("No space left");
}
END_TEST

START_TEST(the_fault_and_the_count_of_losses_reach_a_full_disk)
{
    enter_scratch_folder();
    start(0);
    ck_assert(write_batches(5));
    disk_full = _i == 0;
    struct rlimit limit = {30 * 1024, 30 * 1024};
    ck_assert(_i == 0 || setrlimit(RLIMIT_FSIZE, &limit) == 0);
    bool faulted = !write_batches(10) && write_fault();
    disk_full = false;
    write_end();
    ck_assert(faulted);
    struct contents contents = read_accounted("trace.zst");
    ck_assert(contents.error == FAULT && contents.status.ended && !contents.condition.cut_off);
    ck_assert_uint_ge(contents.events, 4 * EVENTS_A_BATCH);
    assert_notice("cannot write");
}
END_TEST

START_TEST(the_end_of_a_run_reaches_a_full_disk)
{
    enter_scratch_folder();
    start(0);
    ck_assert(write_batches(5));
    disk_full = true;
    ck_assert(!write_batches(2) && !write_end());
    ck_assert(read_accounted("trace.zst").status.ended);
}
END_TEST

START_TEST(a_stalled_disk_holds_up_nobody)
{
    enter_scratch_folder();
    start(0);
    disk_stalled = true;
    while (queue_batch(100 * EVENTS_A_BATCH, false))
        ck_assert_uint_lt(launches, 10000 * EVENTS_A_BATCH);
    output_add_incident(&(struct trace_incident){GTRACE_INCIDENT_FAULT, .error = FAULT});
    ck_assert(!output_wait(clock_now() + 10 * NS_PER_MS));
    disk_stalled = false;
    ck_assert(wait_for_disk() && write_end());
    struct contents contents = read_accounted("trace.zst");
    ck_assert_uint_eq(contents.status.counts.lost, 100 * EVENTS_A_BATCH);
    ck_assert_uint_eq(contents.error, FAULT);
    assert_notice("not keeping up");
}
END_TEST

START_TEST(a_deleted_or_moved_trace_is_made_again)
{
    enter_scratch_folder();
    start(0);
    ck_assert(write_batches(3) && write_fault());
    ck_assert_int_eq(_i ? rename("trace.zst", "saved") : unlink("trace.zst"), 0);
    ck_assert(write_batches(3) && write_end());
    struct contents contents = read_accounted("trace.zst");
    ck_assert(contents.events == launches && contents.error == FAULT);
    assert_notice("deleted or moved");
}
END_TEST

START_TEST(an_emptied_trace_starts_again)
{
    enter_scratch_folder();
    start(0);
    ck_assert(write_batches(3) && write_fault() && truncate("trace.zst", 0) == 0);
    ck_assert(write_batches(3) && write_end());
    ck_assert_uint_eq(read_accounted("trace.zst").error, FAULT);
    assert_notice("cut short");
}
END_TEST

START_TEST(a_deleted_folder_costs_the_trace_and_nothing_else)
{
    const char *folder = enter_scratch_folder();
    start(0);
    ck_assert(write_batches(1) && unlink("trace.zst") == 0 && rmdir(folder) == 0);
    ck_assert(!write_batches(3) && !write_fault());
    ck_assert_uint_eq(output_lost_events(), 3 * EVENTS_A_BATCH);
    assert_notice("No such file");
}
END_TEST

START_TEST(a_reused_descriptor_and_a_new_folder_do_no_harm)
{
    const char *path = words_format(&arena, "%s/trace.zst", enter_scratch_folder());
    start(LIMIT);
    ck_assert(write_batches(3));
    enter_scratch_folder();
    int own = open("own", O_CREAT | O_RDWR, 0600);
    for (int fd = own + 1; fd < MAX_DESCRIPTORS - 8; fd++)
        dup2(own, fd);
    ck_assert(write_batches(100) && write_end());
    ck_assert_uint_eq(read_accounted(path).status.counts.lost, 0);
    for (int fd = own; fd < MAX_DESCRIPTORS - 8; fd++)
        ck_assert_int_eq(lseek(fd, 0, SEEK_END), 0);
    assert_notice(NULL);
}
END_TEST

START_TEST(a_forked_child_writes_nothing_and_leaves_the_lock_alone)
{
    enter_scratch_folder();
    start(0);
    ck_assert(write_batches(1));
    int status;
    pid_t child = fork();
    if (child == 0) {
        output_abandon();
        struct flock lock = {.l_type = F_RDLCK};
        fcntl(open("trace.zst", O_RDONLY), F_GETLK, &lock);
        _exit(write_batches(1) || output_path() || disk_use() || lock.l_pid != getppid());
    }
    ck_assert(waitpid(child, &status, 0) == child && status == 0 && write_end());
    ck_assert_uint_eq(read_accounted("trace.zst").events, launches);
}
END_TEST

START_TEST(an_unusable_name_gets_one_notice)
{
    static const char *const cases[][2] = {
        {"pipe/folder/trace.zst", "Not a directory"},
        {"pipe", "not a regular file"},
        {"/dev/null", "not a regular file"},
    };
    enter_scratch_folder();
    ck_assert_int_eq(mkfifo("pipe", 0600), 0);
    settings.output = cases[_i][0];
    start(0);
    ck_assert(!write_batches(2) && !write_fault() && !output_path());
    assert_notice(cases[_i][1]);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite =
        SUITE_OF("output", a_healthy_run_is_whole_and_quiet,
                 a_trace_gives_way_when_other_files_need_the_reserve,
                 the_limit_holds_when_there_is_no_room_for_a_copy, a_limit_that_cannot_hold_is_told,
                 a_full_disk_costs_only_what_came_meanwhile, the_end_of_a_run_reaches_a_full_disk,
                 a_stalled_disk_holds_up_nobody, an_emptied_trace_starts_again,
                 a_deleted_folder_costs_the_trace_and_nothing_else,
                 a_reused_descriptor_and_a_new_folder_do_no_harm,
                 a_forked_child_writes_nothing_and_leaves_the_lock_alone);
    suite_add_loop(suite, trimming_keeps_the_limit_the_fault_and_the_recent_past, 3);
    suite_add_loop(suite, the_reserve_of_free_space_is_left_alone, 2);
    suite_add_loop(suite, a_kill_while_trimming_leaves_a_readable_trace, 40);
    suite_add_loop(suite, the_fault_and_the_count_of_losses_reach_a_full_disk, 2);
    suite_add_loop(suite, a_deleted_or_moved_trace_is_made_again, 2);
    suite_add_loop(suite, an_unusable_name_gets_one_notice, 3);
    return suite;
}
