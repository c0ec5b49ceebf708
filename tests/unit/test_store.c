/* Which capsules a folder keeps. */
#include "support/suite.h"

#include "capsule/store.h"

#include <stdlib.h>
#include <string.h>
#include <sys/statvfs.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

enum {
    LIMIT = 1000,
    MINUTE = 60,
    DAY = 24 * 60 * MINUTE
};

static uint64_t free_space = UINT64_C(500) << 30;

int __wrap_fstatvfs(int fd, struct statvfs *disk);
int __wrap_fstatvfs(int fd, struct statvfs *disk)
{
    (void)fd;
    *disk = (struct statvfs){.f_frsize = 1, .f_blocks = UINT64_C(1) << 40, .f_bavail = free_space};
    return 0;
}

/* As if it had been stored so many seconds ago. */
static struct stored_capsule store(uint64_t failure, uint64_t size, uint64_t limit, time_t age)
{
    struct stored_capsule stored = {.failure = failure};
    void *bytes = calloc(1, size);
    capsule_store(&stored, "./trace", bytes, size, limit);
    free(bytes);
    struct timeval then = {time(NULL) - age, 0};
    ck_assert(!stored.is_whole || utimes(stored.path, (struct timeval[]){then, then}) == 0);
    ck_assert_int_ne(access(stored.partial, F_OK), 0);
    return stored;
}

static bool is_kept(const struct stored_capsule *stored)
{
    return stored->is_whole && access(stored->path, F_OK) == 0;
}

START_TEST(a_restart_loop_keeps_its_first_capsule_and_its_latest)
{
    enter_scratch_folder();
    uint64_t size = _i ? 1 : 600;
    struct stored_capsule other = store(1, size, LIMIT, 2 * DAY);
    struct stored_capsule first = store(2, size, LIMIT, DAY);
    struct stored_capsule second = store(2, size, LIMIT, DAY - MINUTE);
    for (int restart = 2; restart < 100; restart++) {
        struct stored_capsule latest = store(2, size, LIMIT, DAY - restart * MINUTE);
        ck_assert(is_kept(&other) && is_kept(&first) && is_kept(&latest));
    }
    ck_assert(second.is_whole && !is_kept(&second));
}
END_TEST

START_TEST(a_run_with_a_low_limit_leaves_a_large_capsule_alone)
{
    enter_scratch_folder();
    struct stored_capsule large = store(1, 900, LIMIT, 30 * DAY);
    struct stored_capsule repeat = store(1, 900, LIMIT, 20 * DAY);
    struct stored_capsule small = store(1, 10, 20, 0);
    ck_assert(is_kept(&large) && is_kept(&repeat) && is_kept(&small));
}
END_TEST

START_TEST(the_only_capsule_of_a_failure_goes_only_when_old_and_for_a_large_one)
{
    static const struct {
        time_t age;
        uint64_t size;
        bool replaces;
    } cases[] = {{DAY, 900, false}, {8 * DAY, 100, false}, {8 * DAY, 900, true}};
    enter_scratch_folder();
    struct stored_capsule oldest = store(1, LIMIT, LIMIT, cases[_i].age + MINUTE);
    struct stored_capsule next = store(2, LIMIT, LIMIT, cases[_i].age);
    struct stored_capsule latest = store(3, cases[_i].size, LIMIT, 0);
    ck_assert(is_kept(&next) && is_kept(&oldest) != cases[_i].replaces);
    ck_assert(is_kept(&latest) == cases[_i].replaces);
    ck_assert(latest.is_whole || strstr(latest.refusal, "earlier failures"));
}
END_TEST

START_TEST(nothing_is_removed_for_a_capsule_that_is_refused)
{
    enter_scratch_folder();
    struct stored_capsule first = store(1, LIMIT, LIMIT, DAY);
    struct stored_capsule other = store(2, 500, LIMIT, DAY);
    struct stored_capsule repeat = store(1, 400, LIMIT, MINUTE);
    free_space = _i ? 1 << 20 : free_space;
    struct stored_capsule refused = store(1, _i ? 400 : 900, LIMIT, 0);
    ck_assert(!is_kept(&refused));
    ck_assert(is_kept(&first) && is_kept(&other) && is_kept(&repeat));
}
END_TEST

START_TEST(only_a_small_capsule_goes_into_the_disks_reserve)
{
    enter_scratch_folder();
    free_space = UINT64_C(10) << 30;
    struct stored_capsule large = store(1, 20 << 20, 256 << 20, 0);
    struct stored_capsule small = store(1, 1 << 20, 256 << 20, 0);
    ck_assert_str_eq(large.refusal, "the disk is nearly full");
    ck_assert(is_kept(&small));
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = SUITE_OF("store", a_run_with_a_low_limit_leaves_a_large_capsule_alone,
                            only_a_small_capsule_goes_into_the_disks_reserve);
    suite_add_loop(suite, a_restart_loop_keeps_its_first_capsule_and_its_latest, 2);
    suite_add_loop(suite, the_only_capsule_of_a_failure_goes_only_when_old_and_for_a_large_one, 3);
    suite_add_loop(suite, nothing_is_removed_for_a_capsule_that_is_refused, 2);
    return suite;
}
