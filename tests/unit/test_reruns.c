/* A rerun ranks suspects. It never adds one, clears one or makes a verdict exact. */
#include "analyze/blame/reruns.h"
#include "analyze/scene.h"
#include "support/suite.h"

static const struct trace_attempt failed = {GTRACE_OUTCOME_FAILED, ERROR_ILLEGAL_ADDRESS, false};
static const struct trace_attempt passed = {GTRACE_OUTCOME_PASSED, 0, false};
static const struct trace_attempt not_run;

static struct trace_rerun *add(uint32_t stream, struct trace_attempt alone,
                               struct trace_attempt in_order)
{
    uint64_t id = CALL(.stream = stream);
    struct trace_rerun *rerun = array_push(&scene.arena, &scene.incident.postmortem.reruns);
    *rerun = (struct trace_rerun){.operation = id, .alone = alone, .in_order = in_order};
    return rerun;
}

/* The watcher was late, so every launch is a suspect. A launch of 0 may be any. */
static void expect(enum confidence confidence, uint64_t first_launch)
{
    scene_fail(5 * NS_PER_MS);
    struct blame blame = scene_blame();
    ck_assert_str_eq(confidence_name(blame.confidence), confidence_name(confidence));
    ck_assert_uint_eq(blame.suspects.count, scene.launches);
    ck_assert(!first_launch || blame.suspects.items->launch == first_launch);
}

START_TEST(one_that_fails_both_ways_is_likely)
{
    scene_start(ERROR_ILLEGAL_ADDRESS);
    add(MAIN, failed, passed);
    add(MAIN, failed, failed);
    add(MAIN, not_run, not_run);
    expect(CONFIDENCE_LIKELY, 2);
}
END_TEST

START_TEST(one_that_fails_only_alone_needs_all_others_to_pass)
{
    for (int complete = 0; complete < 2; complete++) {
        scene_start(ERROR_ILLEGAL_ADDRESS);
        add(MAIN, passed, passed)->obstacle = complete ? NULL : "it lacks memory";
        add(MAIN, failed, passed);
        expect(complete ? CONFIDENCE_LIKELY : CONFIDENCE_RANGE, 2);
    }
}
END_TEST

START_TEST(two_streams_that_both_fail_stay_a_range)
{
    scene_start(ERROR_ILLEGAL_ADDRESS);
    add(MAIN, failed, failed);
    add(SIDE, failed, failed);
    expect(CONFIDENCE_RANGE, 0);
}
END_TEST

START_TEST(passing_clears_nobody)
{
    scene_start(ERROR_ILLEGAL_ADDRESS);
    add(MAIN, passed, passed);
    add(SIDE, not_run, not_run);
    expect(CONFIDENCE_RANGE, 0);
}
END_TEST

START_TEST(a_failure_on_stand_ins_or_with_another_error_decides_nothing)
{
    scene_start(ERROR_ILLEGAL_ADDRESS);
    add(MAIN, passed, passed);
    add(SIDE, failed, failed)->obstacle = "it lacks memory";
    expect(CONFIDENCE_RANGE, 2);

    scene_start(ERROR_MISALIGNED);
    add(MAIN, passed, passed);
    add(SIDE, failed, failed);
    expect(CONFIDENCE_RANGE, 0);
}
END_TEST

START_TEST(an_assert_counts_only_if_it_is_the_jobs_own)
{
    const struct trace_attempt asserted = {GTRACE_OUTCOME_FAILED, ERROR_ASSERT, false};
    for (uint32_t line = 7; line <= 8; line++) {
        scene_start(ERROR_ASSERT);
        scene.incident.assertion = (struct trace_assertion){.condition = "i < n", .line = 7};
        add(MAIN, passed, passed);
        struct trace_rerun *rerun = add(MAIN, asserted, asserted);
        rerun->obstacle = "it lacks memory";
        rerun->assertion = (struct trace_assertion){.condition = "i < n", .line = line};
        expect(line == 7 ? CONFIDENCE_LIKELY : CONFIDENCE_RANGE, line == 7 ? 2 : 1);
    }
}
END_TEST

/* Starts error 719 with a printed assertion, and a second launch that trips one when run again. */
static void assert_ends_otherwise(struct trace_attempt first, struct trace_assertion tripped)
{
    const struct trace_attempt asserted = {GTRACE_OUTCOME_FAILED, ERROR_ASSERT, false};
    scene_start(ERROR_LAUNCH_FAILED);
    scene.incident.assertion = (struct trace_assertion){.condition = "i < n", .line = 7};
    add(SIDE, first, first);
    add(MAIN, asserted, asserted)->assertion = tripped;
}

START_TEST(after_another_error_only_the_printed_assert_counts)
{
    const struct trace_attempt trapped = {GTRACE_OUTCOME_FAILED, ERROR_LAUNCH_FAILED, false};
    const struct trace_assertion same = {.condition = "i < n", .line = 7};
    assert_ends_otherwise(passed, same);
    expect(CONFIDENCE_LIKELY, 2);
    assert_ends_otherwise(passed, (struct trace_assertion){.condition = "i < n", .line = 8});
    expect(CONFIDENCE_RANGE, 0);
    assert_ends_otherwise(passed, (struct trace_assertion){0});
    expect(CONFIDENCE_RANGE, 0);
    assert_ends_otherwise(trapped, same);
    expect(CONFIDENCE_RANGE, 0);
}
END_TEST

START_TEST(a_reruns_assert_may_end_as_another_error_too)
{
    const struct trace_attempt ended = {GTRACE_OUTCOME_FAILED, ERROR_LAUNCH_FAILED, false};
    scene_start(_i ? ERROR_LAUNCH_FAILED : ERROR_ASSERT);
    scene.incident.assertion = (struct trace_assertion){.condition = "i < n", .line = 7};
    add(MAIN, passed, passed);
    add(MAIN, ended, ended)->assertion = scene.incident.assertion;
    expect(CONFIDENCE_LIKELY, 2);
    ck_assert_uint_eq(suspect_error(scene_blame().suspects.items, &scene.incident), ERROR_ASSERT);
}
END_TEST

START_TEST(work_that_may_be_missing_keeps_it_a_range)
{
    scene_start(ERROR_ILLEGAL_ADDRESS);
    scene.incident.unrecognised_call = "cuLaunchSomething";
    add(MAIN, passed, passed);
    add(MAIN, failed, failed);
    expect(CONFIDENCE_RANGE, 2);
}
END_TEST

START_TEST(a_sole_suspect_that_fails_again_says_why_it_is_not_exact)
{
    scene_start(ERROR_ILLEGAL_ADDRESS);
    scene.process.markers = GTRACE_MARKERS_OFF;
    add(MAIN, failed, failed);
    expect(CONFIDENCE_LIKELY, 1);
    ck_assert_str_eq(
        scene_why(scene_blame()),
        "GTRACE_MARKERS is off, so any work that was not seen to finish could be the one.");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = SUITE_OF("reruns", one_that_fails_both_ways_is_likely,
                            one_that_fails_only_alone_needs_all_others_to_pass,
                            two_streams_that_both_fail_stay_a_range, passing_clears_nobody,
                            a_failure_on_stand_ins_or_with_another_error_decides_nothing,
                            an_assert_counts_only_if_it_is_the_jobs_own,
                            after_another_error_only_the_printed_assert_counts,
                            work_that_may_be_missing_keeps_it_a_range,
                            a_sole_suspect_that_fails_again_says_why_it_is_not_exact);
    suite_add_loop(suite, a_reruns_assert_may_end_as_another_error_too, 2);
    return suite;
}
