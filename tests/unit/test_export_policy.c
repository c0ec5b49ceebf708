#include "support/suite.h"

#include "record/host/export_policy.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#define SYSTEM                                                                                     \
    "root:x:0:0::/root:/bin/bash\nnobody:x:65534:65534::/:/bin/sh\n"                               \
    "service:x:998:998::/:/usr/sbin/nologin\n"
#define ONE_USER SYSTEM "first:x:1000:1000::/home/first:/bin/bash\n"

static const struct {
    const char *passwd;
    const char *nsswitch;
    uid_t user;
    const char *refusal;
} machines[] = {
    {ONE_USER, "passwd: files systemd # sss\nhosts: dns\n", 1000, NULL},
    {SYSTEM, NULL, 0, NULL},
    {ONE_USER "second:x:1001:1001::/home/second:\n", NULL, 1000, "several accounts"},
    {ONE_USER, "passwd:\tfiles [NOTFOUND=continue] sss\n", 1000, "directory service"},
    {ONE_USER "+::::::\n", "passwd: compat\n", 1000, "directory service"},
    {ONE_USER, NULL, 4321, "not among the listed"},
    {NULL, NULL, 0, "cannot be listed"},
};

static void write_file(const char *path, const char *text)
{
    FILE *file = text ? fopen(path, "w") : NULL;
    ck_assert(!text || (file && fputs(text, file) >= 0 && fclose(file) == 0));
}

START_TEST(auto_exports_only_where_nobody_else_can_log_in)
{
    const char *root = enter_scratch_folder(), *refusal = machines[_i].refusal;
    mkdir("etc", S_IRWXU);
    write_file("etc/passwd", machines[_i].passwd);
    write_file("etc/nsswitch.conf", machines[_i].nsswitch);
    struct export_policy policy = export_policy_choose(POSTMORTEM_AUTO, root, machines[_i].user);
    ck_assert_int_eq(policy.exports_ahead, !refusal);
    ck_assert_msg(strstr(policy.words, refusal ? refusal : "nobody else"), "%s", policy.words);
    ck_assert(export_policy_choose(POSTMORTEM_ON, root, machines[_i].user).exports_ahead);
    ck_assert(!export_policy_choose(POSTMORTEM_OFF, root, machines[_i].user).exports_ahead);

    mkdir(".singularity.d", S_IRWXU);
    ck_assert(!export_policy_choose(POSTMORTEM_AUTO, root, machines[_i].user).exports_ahead);
}
END_TEST

START_TEST(a_mode_is_a_name_or_a_switch)
{
    enum postmortem_mode mode = POSTMORTEM_AUTO;
    ck_assert(postmortem_mode_parse("0", &mode) && mode == POSTMORTEM_OFF);
    ck_assert(!postmortem_mode_parse("maybe", &mode) && mode == POSTMORTEM_OFF);
    ck_assert(postmortem_mode_parse("ON", &mode) && mode == POSTMORTEM_ON);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = SUITE_OF("export policy", a_mode_is_a_name_or_a_switch);
    suite_add_loop(suite, auto_exports_only_where_nobody_else_can_log_in, COUNT_OF(machines));
    return suite;
}
