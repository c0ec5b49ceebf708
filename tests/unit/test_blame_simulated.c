/* Blame against a simulated GPU. SIMULATED_FAULTS=100000 in the environment runs the long set. */
#include "analyze/blame/blame.h"
#include "analyze/diagnosis/diagnosis.h"
#include "analyze/simulator.h"
#include "support/suite.h"

#include "analyze/diagnosis/diagnosis.h"
#include "report/words/blame.h"
#include "report/words/memory.h"
#include "report/words/verdict.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

static uint64_t fault_count(void)
{
    const char *text = getenv("SIMULATED_FAULTS");
    return text ? strtoull(text, NULL, 10) : 4000;
}

static bool lists_culprit(const struct blame *blame, const struct simulation *truth)
{
    array_for_each(suspect, &blame->suspects) {
        if (suspect->operation->id != truth->culprit_id)
            continue;
        if (!suspect->node || suspect->node - suspect->graph->nodes.items == truth->culprit_node)
            return true;
    }
    return false;
}

/* Gives the share of exact verdicts in percent. */
static uint64_t check_faults(enum simulator_mode mode)
{
    uint64_t faults = 0, exact = 0, wanted = fault_count();
    for (uint64_t seed = 1; faults < wanted; seed++) {
        CLEANUP(arena_deinit) struct arena arena = {0};
        struct simulation truth;
        if (!simulate(&truth, seed, mode, &arena))
            continue;
        struct blame blame;
        blame_incident(&blame, &truth.incident, truth.markers, &arena);
        bool certain = blame.confidence == CONFIDENCE_EXACT;
        if (!lists_culprit(&blame, &truth))
            ck_abort_msg("seed %" PRIu64 ": the culprit is not listed", seed);
        if (certain && (blame.suspects.count != 1 ||
                        (truth.culprit_node >= 0 && !blame.suspects.items[0].node)))
            ck_abort_msg("seed %" PRIu64 ": exact, but not about one thing", seed);
        if (mode == SIMULATE_SERIAL && !certain)
            ck_abort_msg("seed %" PRIu64 ": needlessly unsure: %s", seed,
                         blame_words(&blame, &truth.incident, &arena));
        faults++;
        exact += certain;
    }
    printf("%" PRIu64 " of %" PRIu64 " faults were exact\n", exact, faults);
    return faults ? 100 * exact / faults : 0;
}

START_TEST(the_culprit_is_always_listed_and_exact_is_never_wrong)
{
    ck_assert_uint_ge(check_faults(SIMULATE_ANYTHING), 20);
}
END_TEST

START_TEST(serial_work_with_a_prompt_watcher_is_always_exact)
{
    ck_assert_uint_eq(check_faults(SIMULATE_SERIAL), 100);
}
END_TEST

/* Leaves the arena room for only so many bytes. */
static void starve(struct arena *arena, size_t room)
{
    arena_alloc(arena, 1, 1);
    arena->limit = arena->size;
    for (size_t used = 8; used + room < arena->size; used += 8)
        arena_alloc(arena, 1, 8);
}

START_TEST(running_out_of_memory_is_survived_and_never_confident)
{
    size_t failures = 0;
    for (uint64_t seed = 1; seed < 400; seed++) {
        CLEANUP(arena_deinit) struct arena arena = {0};
        CLEANUP(arena_deinit) struct arena small = {0};
        struct simulation truth;
        if (!simulate(&truth, seed, SIMULATE_ANYTHING, &arena))
            continue;
        starve(&small, seed * 24);
        struct blame blame;
        blame_incident(&blame, &truth.incident, truth.markers, &small);
        failures += small.failed;
        ck_assert(*blame_words(&blame, &truth.incident, &arena) &&
                  (!small.failed || blame.confidence <= CONFIDENCE_RANGE));
        struct diagnosis diagnosis;
        diagnose(&diagnosis, &(struct trace_facts){.incident = &truth.incident}, &small);
        ck_assert(diagnosis_headline(&diagnosis, &small) && memory_answer(&diagnosis, &small));
    }
    ck_assert_uint_gt(failures, 20);
}
END_TEST

Suite *test_suite(void)
{
    return SUITE_OF("simulated blame", the_culprit_is_always_listed_and_exact_is_never_wrong,
                    serial_work_with_a_prompt_watcher_is_always_exact,
                    running_out_of_memory_is_survived_and_never_confident);
}
