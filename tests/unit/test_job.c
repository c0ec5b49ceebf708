#include "analyze/job/conclude.h"
#include "analyze/job/job.h"
#include "analyze/scene.h"
#include "report/words/job.h"
#include "report/words/verdict.h"
#include "support/suite.h"
#include "support/words.h"

#define START_NS (1000 * NS_PER_SECOND)

static struct arena arena;
static struct job job;

static struct job_member *add_rank(uint32_t rank)
{
    struct job_member *member = array_push(&arena, &job.members);
    *member = (struct job_member){
        .job = "job",
        .host = "node1",
        .pid = 100 + (uint32_t)job.members.count,
        .ranked = true,
        .rank = rank,
        .started_unix_ns = START_NS + rank,
        .last_unix_ns = START_NS + 20 * NS_PER_SECOND,
        .ended = true,
    };
    return member;
}

static struct job_member *add_fault(uint32_t rank, uint64_t after_ms)
{
    struct job_member *member = add_rank(rank);
    member->verdict = VERDICT_FAULT;
    member->confidence = CONFIDENCE_EXACT;
    member->error = ERROR_ILLEGAL_ADDRESS;
    member->failed_unix_ns = START_NS + after_ms * NS_PER_MS;
    return member;
}

static void expect_roles(const char *anchor, const char *roles)
{
    job_conclude(&job, anchor, &arena);
    const char *found = "";
    array_for_each(member, &job.members)
        found = words_format(&arena, "%s %s", found, job_role_name(member->role));
    ck_assert_str_eq(found + 1, roles);
}

START_TEST(the_earliest_failure_is_first)
{
    job = (struct job){0};
    add_fault(2, 900);
    add_fault(1, 800);
    add_rank(0)->world_size = 5;
    add_fault(3, 700)->error = 810;
    expect_roles(NULL, "healthy first followed followed");
    ck_assert_str_eq(job_words_of(&job, &arena).headline, "Rank 1 failed first, on node1");
    ck_assert_uint_eq(job.focus->rank, 1);
    assert_contains(job_words_of(&job, &arena).remarks.items[1].text, "1 of 5 ranks (rank 4)");
}
END_TEST

START_TEST(other_hosts_get_the_benefit_of_their_clocks)
{
    job = (struct job){0};
    add_fault(0, 800);
    add_fault(1, 900)->host = "node2";
    expect_roles(NULL, "first first");
    assert_contains(job_words_of(&job, &arena).headline, "too close");
    array_for_each(member, &job.members)
        member->clock_error_ns = NS_PER_MS;
    expect_roles(NULL, "first followed");
}
END_TEST

START_TEST(older_runs_are_left_out_unless_asked_for)
{
    job = (struct job){0};
    add_rank(0);
    add_rank(1);
    add_fault(1, 0)->path = "old";
    add_fault(0, 0)->job = "other";
    for (size_t i = 0; i < 4; i++) {
        job.members.items[i].job_reusable = true;
        job.members.items[i].lineage = words_format(&arena, "%zu", i);
        job.members.items[i].started_unix_ns -= i * NS_PER_SECOND;
    }
    expect_roles(NULL, "healthy healthy other-run other-run");
    ck_assert_ptr_null(job.focus);
    expect_roles("old", "first other-run other-run other-run");
}
END_TEST

START_TEST(a_clean_parent_points_to_its_worker)
{
    job = (struct job){0};
    add_rank(0)->path = "parent";
    struct job_member *worker = add_fault(0, 5);
    worker->parent_pid = 101;
    worker->started_unix_ns++;
    expect_roles("parent", "healthy first");
    assert_contains(job_words_of(&job, &arena).headline, "Process 102 of rank 0 failed");
}
END_TEST

START_TEST(a_count_of_kernels_gives_only_a_guess)
{
    job = (struct job){0};
    scene_start(0);
    scene.incident.kind = GTRACE_INCIDENT_HANG;
    scene.incident.counts.collectives = 43;
    scene.process =
        (struct trace_process){.job = "job", .ranked = true, .started_unix_ns = START_NS};
    uint32_t all_reduce = KERNEL("_Z23ncclDevKernel_AllReducev", 0);
    CALL(.kernel = all_reduce);
    CALL(.kernel = all_reduce);
    struct diagnosis diagnosis = scene_diagnose(NULL);
    assert_contains(diagnosis_headline(&diagnosis, &arena), "waiting for peers");
    struct job_member waiting = job_member_with_words("rank0", &diagnosis, &arena);
    ck_assert(array_append(&arena, &job.members, waiting));
    add_rank(1)->collectives = 42;
    add_rank(2)->collectives = 41;
    expect_roles(NULL, "waiting healthy absent");
    assert_contains(job_words_of(&job, &arena).headline, "Rank 2 may not have arrived (a guess)");
    ck_assert_uint_eq(job.focus->rank, 0);
}
END_TEST

/* Each run is a kernel's letter, or a dot for a clean run, and a card's digit. */
static const char *cause_of(const char *faults)
{
    job = (struct job){0};
    for (; *faults; faults += 2) {
        struct job_member *member = add_fault(0, 0);
        member->verdict = faults[0] == '.' ? VERDICT_CLEAN : VERDICT_FAULT;
        member->program = 1;
        member->job = words_format(&arena, "%s", faults);
        member->kernel = words_format(&arena, "%c", faults[0]);
        member->gpu_uuid = words_format(&arena, "GPU-%c", faults[1]);
    }
    job_conclude(&job, NULL, &arena);
    return job_cause_name(job.cause);
}

START_TEST(several_faults_tell_the_code_from_the_card)
{
    ck_assert_str_eq(cause_of("a1a2a3"), "code");
    ck_assert_str_eq(cause_of("a1b1c1"), "too-little");
    ck_assert_str_eq(cause_of("a1b1c1.1"), "too-little");
    ck_assert_str_eq(cause_of("a1a1.2"), "too-little");
    ck_assert_str_eq(cause_of("a1b1c1.2"), "card");
    assert_contains(job_words_of(&job, &arena).cause, "GPU-1");
    ck_assert_str_eq(cause_of("a1"), "too-little");
    ck_assert_str_eq(cause_of("a1a1a1"), "too-little");
    ck_assert_str_eq(cause_of("a1b2c3"), "too-little");
    ck_assert_ptr_null(cause_of(""));
}
END_TEST

Suite *test_suite(void)
{
    return SUITE_OF(
        "job", the_earliest_failure_is_first, other_hosts_get_the_benefit_of_their_clocks,
        older_runs_are_left_out_unless_asked_for, a_clean_parent_points_to_its_worker,
        a_count_of_kernels_gives_only_a_guess, several_faults_tell_the_code_from_the_card);
}
