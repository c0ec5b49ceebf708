#include "support/suite.h"

#include "record/host/notice.h"
#include "support/clock.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum {
    NOTICES = 50
};

static atomic_bool is_done;

static FILE *capture_stderr(void)
{
    FILE *file = tmpfile();
    ck_assert_ptr_nonnull(file);
    ck_assert_int_eq(dup2(fileno(file), STDERR_FILENO), STDERR_FILENO);
    clock_start();
    return file;
}

static void *print_in_pieces(void *unused)
{
    while (!is_done) {
        notice_open_line();
        fputs("the driver's ", stderr);
        usleep(100);
        notice_open_line();
        fputs("line\n", stderr);
        notice_close_line();
    }
    return unused;
}

START_TEST(a_notice_goes_between_lines_that_are_printed_in_pieces)
{
    FILE *file = capture_stderr();
    pthread_t driver;
    ck_assert_int_eq(pthread_create(&driver, NULL, print_in_pieces, NULL), 0);
    for (int i = 0; i < NOTICES; i++) {
        usleep(500);
        notice_print("notice\n");
    }
    is_done = true;
    pthread_join(driver, NULL);

    rewind(file);
    int notices = 0;
    for (char line[64]; fgets(line, sizeof(line), file);) {
        if (strcmp(line, "notice\n") == 0)
            notices++;
        else
            ck_assert_str_eq(line, "the driver's line\n");
    }
    ck_assert_int_eq(notices, NOTICES);
    fclose(file);
}
END_TEST

START_TEST(a_line_that_never_ends_does_not_stop_a_notice)
{
    FILE *file = capture_stderr();
    notice_open_line();
    notice_print("notice\n");
    notice_close_line();
    ck_assert_int_eq(lseek(STDERR_FILENO, 0, SEEK_CUR), strlen("notice\n"));
    fclose(file);
}
END_TEST

Suite *test_suite(void)
{
    return SUITE_OF("notice", a_notice_goes_between_lines_that_are_printed_in_pieces,
                    a_line_that_never_ends_does_not_stop_a_notice);
}
