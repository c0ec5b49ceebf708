#include "analyze/blame/blame.h"
#include "analyze/incident/timing.h"
#include "analyze/scene.h"
#include "support/suite.h"

static struct blame expect(enum confidence confidence, size_t count, uint64_t first)
{
    struct blame blame = scene_blame();
    ck_assert_msg(blame.confidence == confidence, "%s: %s", confidence_name(blame.confidence),
                  scene_why(blame));
    ck_assert_uint_eq(blame.suspects.count, count);
    if (first)
        ck_assert_uint_eq(blame.suspects.items[0].operation->id, first);
    return blame;
}

static uint64_t three_in_a_row(void)
{
    scene_start(ERROR_ILLEGAL_ADDRESS);
    uint64_t first = CALL(.line = 1);
    CALL(.line = 2);
    CALL(.line = 3);
    return first;
}

START_TEST(the_window_decides_between_exact_and_range)
{
    ck_assert_uint_le(FREEZE_WINDOW_NS, 1250 * NS_PER_US);
    uint64_t first = three_in_a_row();
    scene_fail(FREEZE_WINDOW_NS);
    expect(CONFIDENCE_EXACT, 1, first);
    scene_fail(FREEZE_WINDOW_NS + 1);
    assert_contains(scene_why(expect(CONFIDENCE_RANGE, 3, first)), "could not look");
    scene.incident.streams.items[0].read_from_memory = true;
    expect(CONFIDENCE_EXACT, 1, first);
}
END_TEST

START_TEST(a_slow_error_with_no_sign_of_recovery_makes_the_last_look_stale)
{
    uint64_t first = three_in_a_row();
    scene_fail(NS_PER_MS);
    scene.incident.recovery_ns = 0;
    expect(CONFIDENCE_RANGE, 3, first);
}
END_TEST

START_TEST(a_sole_unfinished_operation_is_exact_however_late)
{
    scene_start(ERROR_ILLEGAL_ADDRESS);
    uint64_t only = CALL(.kind = GTRACE_KIND_COPY, .in_flight = true);
    scene_fail(9 * NS_PER_MS);
    expect(CONFIDENCE_EXACT, 1, only);
}
END_TEST

START_TEST(a_kernel_that_launches_others_is_only_likely)
{
    scene_start(ERROR_ILLEGAL_ADDRESS);
    uint32_t parent = KERNEL("parent", 8);
    scene.incident.dictionary.kernels.items[parent - 1].launches_kernels = true;
    uint64_t only = CALL(.kernel = parent);
    scene_fail(NS_PER_MS);
    assert_contains(scene_why(expect(CONFIDENCE_LIKELY, 1, only)), "launches kernels from the GPU");
}
END_TEST

START_TEST(a_finished_kernel_stays_a_suspect_behind_later_ones_that_finished)
{
    scene_start(716);
    uint32_t store = KERNEL("store", 8), other = KERNEL("other", 8);
    scene.incident.dictionary.kernels.items[store - 1].match = GTRACE_MATCH_SAME;
    scene.incident.dictionary.kernels.items[other - 1].match = GTRACE_MATCH_OTHER;
    scene.incident.fault =
        (struct trace_fault){.kind = GTRACE_FAULT_MISALIGNED, .pc = 16, .kernel = store};
    DONE(.kernel = store, .novelty = GTRACE_NEW_KERNEL);
    uint64_t culprit = DONE(.kernel = store, .stream = SIDE);
    DONE(.kernel = other, .stream = SIDE);
    CALL(.kernel = other, .stream = SIDE);
    scene_fail(NS_PER_MS);
    struct blame blame = scene_blame();
    ck_assert_int_eq(blame.confidence, CONFIDENCE_RANGE);
    ck_assert_uint_eq(blame.suspects.count, 2);
    ck_assert(blame.suspects.items[0].operation->id == culprit ||
              blame.suspects.items[1].operation->id == culprit);
}
END_TEST

START_TEST(blind_spots_forbid_exact)
{
    for (int spot = 0; spot < 6; spot++) {
        scene_start(spot == 0 ? ERROR_ECC : spot == 1 ? ERROR_ASSERT : ERROR_ILLEGAL_ADDRESS);
        uint64_t only = CALL(.kind = GTRACE_KIND_COPY);
        scene.incident.shared_server = spot == 2;
        scene.incident.unrecognised_call = spot == 3 ? "cuNew" : NULL;
        scene.incident.streams.items[0].dropped = spot == 4;
        scene.process.markers = spot == 5 ? GTRACE_MARKERS_OFF : GTRACE_MARKERS_EVENTS;
        expect(CONFIDENCE_RANGE, 1, only);
    }
    uint64_t first = three_in_a_row();
    scene.incident.dictionary.signatures.items[0].kind = GTRACE_KIND_UNKNOWN;
    expect(CONFIDENCE_RANGE, 1, first);
}
END_TEST

START_TEST(nothing_behind_a_wait_has_started)
{
    scene_start(ERROR_ILLEGAL_ADDRESS);
    CALL(.kind = GTRACE_KIND_WAIT_EVENT, .stream = SIDE);
    CALL(.stream = SIDE, .flags = GTRACE_FLAG_PROGRAMMATIC);
    expect(CONFIDENCE_NONE, 0, 0);
    scene.now_ns = NS_PER_SECOND + NS_PER_MS;
    uint64_t running = CALL(.stream = MAIN);
    expect(CONFIDENCE_EXACT, 1, running);
}
END_TEST

START_TEST(a_launch_that_slipped_in_before_a_waits_mark_can_be_overlapped)
{
    scene_start(ERROR_ILLEGAL_ADDRESS);
    CALL(.kind = GTRACE_KIND_WAIT_EVENT);
    uint64_t slipped = CALL(.overlaps = true);
    CALL(.flags = GTRACE_FLAG_PROGRAMMATIC);
    expect(CONFIDENCE_RANGE, 2, slipped);
}
END_TEST

START_TEST(a_value_wait_is_a_suspect_only_if_its_address_may_be_gone)
{
    scene_start(ERROR_ILLEGAL_ADDRESS);
    uint64_t flag = ALLOCATE(8, .memory = GTRACE_MEMORY_PINNED);
    CALL(.kind = GTRACE_KIND_WAIT_VALUE, .values = {flag});
    CALL(.line = 1);
    uint64_t kernel = CALL(.stream = SIDE);
    expect(CONFIDENCE_EXACT, 1, kernel);
    FREE(flag, .line = 2);
    expect(CONFIDENCE_RANGE, 2, kernel);
}
END_TEST

START_TEST(the_legacy_stream_passes_a_hold_on)
{
    scene_start(ERROR_ILLEGAL_ADDRESS);
    uint64_t first = CALL(.stream = BLOCKING);
    CALL(.stream = LEGACY);
    CALL(.stream = OTHER_BLOCKING);
    expect(CONFIDENCE_EXACT, 1, first);
    scene.incident.streams.items[1].context = 2;
    expect(CONFIDENCE_RANGE, 3, 0);
}
END_TEST

START_TEST(overlapping_calls_and_programmatic_chains_stay_listed)
{
    scene_start(ERROR_ILLEGAL_ADDRESS);
    uint64_t first = CALL(.line = 1);
    CALL(.overlaps = true);
    CALL(.flags = GTRACE_FLAG_PROGRAMMATIC);
    CALL(.flags = GTRACE_FLAG_PROGRAMMATIC);
    CALL(.line = 2);
    CALL(.flags = GTRACE_FLAG_PROGRAMMATIC);
    expect(CONFIDENCE_RANGE, 4, first);
}
END_TEST

START_TEST(work_entered_after_the_error_counts_only_if_alone)
{
    uint64_t first = three_in_a_row();
    scene_fail(NS_PER_MS);
    scene.now_ns++;
    CALL(.stream = SIDE);
    expect(CONFIDENCE_EXACT, 1, first);

    scene_start(ERROR_ILLEGAL_ADDRESS);
    scene_fail(NS_PER_MS);
    scene.now_ns++;
    expect(CONFIDENCE_EXACT, 1, CALL(.stream = SIDE));
}
END_TEST

START_TEST(evidence_makes_one_of_several_likely)
{
    scene_start(ERROR_ASSERT);
    CALL(.kind = GTRACE_KIND_COPY);
    uint64_t kernel = CALL(.stream = SIDE);
    assert_contains(scene_why(expect(CONFIDENCE_LIKELY, 2, kernel)), "only a kernel");

    scene_start(ERROR_ILLEGAL_ADDRESS);
    uint64_t novel = CALL(.novelty = GTRACE_NEW_SHAPE);
    CALL(.stream = SIDE);
    assert_contains(scene_why(expect(CONFIDENCE_LIKELY, 2, novel)), "this grid");

    scene_start(ERROR_ILLEGAL_ADDRESS);
    uint64_t given_host = CALL(.kernel = KERNEL("_Z5scalePf", 8), .words = {HEAP_ADDRESS});
    CALL(.stream = SIDE, .novelty = GTRACE_NEW_KERNEL);
    assert_contains(scene_why(expect(CONFIDENCE_LIKELY, 2, given_host)), "bad pointer");
}
END_TEST

START_TEST(a_waiting_collective_ranks_last)
{
    scene_start(ERROR_ILLEGAL_ADDRESS);
    CALL(.kernel = KERNEL("_Z23ncclDevKernel_AllReducev", 0), .novelty = GTRACE_NEW_KERNEL);
    scene.now_ns += 3 * NS_PER_SECOND;
    uint64_t other = CALL(.stream = SIDE);
    assert_contains(scene_why(expect(CONFIDENCE_LIKELY, 2, other)), "waiting for peers");
}
END_TEST

static struct trace_graph *replay_twice(void)
{
    scene_start(ERROR_ILLEGAL_ADDRESS);
    uint32_t graph =
        scene_graph((struct scene_call[]){{.line = 1}, {.line = 2}, {.line = 3}}, 3, 1);
    CALL(.line = 9);
    for (uint64_t replay = 1; replay <= 2; replay++)
        CALL(.kind = GTRACE_KIND_GRAPH_LAUNCH, .graph = graph, .values = {0, 1, replay});
    CALL(.line = 10);
    scene_fail(9 * NS_PER_MS);
    return scene.incident.graphs.items;
}

START_TEST(graph_markers_need_no_watcher)
{
    struct trace_graph *graph = replay_twice();
    struct suspect suspect = expect(CONFIDENCE_EXACT, 1, 0).suspects.items[0];
    ck_assert_uint_eq(suspect.node->number, 2);
    ck_assert_uint_eq(suspect.node_count, 3);
    ck_assert_uint_eq(suspect.replay, 1);
    graph->nodes.items[1].marked = false;
    expect(CONFIDENCE_RANGE, 2, 0);
    graph->nodes.items[1].disabled = true;
    expect(CONFIDENCE_EXACT, 1, 0);
}
END_TEST

START_TEST(a_replay_that_overtook_a_fresh_frontier_discredits_all_timing)
{
    replay_twice();
    CALL(.stream = SIDE);
    CALL(.stream = SIDE);
    scene_fail(NS_PER_MS);
    expect(CONFIDENCE_RANGE, 3, 0);
}
END_TEST

START_TEST(an_unmarked_graph_is_a_range)
{
    scene_start(ERROR_ILLEGAL_ADDRESS);
    uint32_t id = scene_graph((struct scene_call[]){{.line = 1}, {.line = 2}}, 2, 0);
    uint64_t replay = CALL(.kind = GTRACE_KIND_GRAPH_LAUNCH, .graph = id, .values = {0, 1, 1});
    CALL(.line = 3);
    struct trace_graph *graph = scene.incident.graphs.items;
    graph->marked = false;
    graph->unmarked_because = "it allocates";
    assert_contains(scene_why(expect(CONFIDENCE_RANGE, 2, replay)), "it allocates");
    graph->nodes.count = 0;
    ck_assert_ptr_null(expect(CONFIDENCE_RANGE, 1, replay).suspects.items[0].node);
}
END_TEST

START_TEST(a_hang_is_blamed_on_what_the_others_wait_for)
{
    scene_start(0);
    scene.incident.kind = GTRACE_INCIDENT_HANG;
    scene.incident.hang_threshold_ns = NS_PER_SECOND;
    uint64_t spinner = CALL(.stream = LEGACY);
    CALL(.stream = BLOCKING);
    CALL(.kind = GTRACE_KIND_WAIT_EVENT, .stream = SIDE);
    scene.now_ns += 2 * NS_PER_SECOND;
    CALL(.stream = MAIN);
    struct blame blame = expect(CONFIDENCE_LIKELY, 2, spinner);
    ck_assert_uint_ge(blame.suspects.items[0].stalled_ns, 2 * NS_PER_SECOND);
    ck_assert_ptr_nonnull(finding_of(&blame.suspects.items[1], FINDING_WAITING));
    scene.incident.withdrawn_ns = 1;
    expect(CONFIDENCE_NONE, 0, 0);
}
END_TEST

static uint32_t kernel_that(enum gtrace_assertion assertion, const char *name)
{
    uint32_t id = KERNEL(name, 8);
    scene.incident.dictionary.kernels.items[id - 1].assertion = assertion;
    return id;
}

static uint64_t small, large;

/* Two launches on two streams, of 10 and 1,000 blocks of 64 threads. */
static void fail_assert(enum gtrace_assertion first, enum gtrace_assertion second, uint32_t block,
                        uint32_t thread, const char *function)
{
    scene_start(710);
    small = CALL(.kernel = kernel_that(first, "first"), .grid = 10);
    large = CALL(.kernel = kernel_that(second, "second"), .grid = 1000, .stream = SIDE);
    array_for_each(signature, &scene.incident.dictionary.signatures) {
        signature->grid[1] = signature->grid[2] = signature->block[1] = signature->block[2] = 1;
        signature->block[0] = 64;
    }
    scene_fail(50 * NS_PER_MS);
    scene.incident.assertion = (struct trace_assertion){
        .condition = "ok", .function = function, .block = {block}, .thread = {thread}};
}

START_TEST(an_asserts_message_rules_out_only_what_cannot_have_printed_it)
{
    const enum gtrace_assertion yes = GTRACE_ASSERTION_PRESENT, no = GTRACE_ASSERTION_ABSENT,
                                unseen = GTRACE_ASSERTION_UNKNOWN;
    fail_assert(yes, yes, 9, 63, "f");
    expect(CONFIDENCE_RANGE, 2, 0);
    fail_assert(yes, yes, 10, 63, "f");
    expect(CONFIDENCE_EXACT, 1, large);
    fail_assert(yes, no, 9, 0, "f");
    expect(CONFIDENCE_EXACT, 1, small);
    fail_assert(unseen, yes, 10, 0, "f");
    expect(CONFIDENCE_RANGE, 2, 0);
    fail_assert(yes, yes, 0, 64, "f");
    expect(CONFIDENCE_RANGE, 2, 0);
    fail_assert(yes, yes, 0, 0, "void ns::second(int *)");
    expect(CONFIDENCE_LIKELY, 2, large);

    fail_assert(yes, yes, 10, 0, "f");
    scene.incident.unrecognised_call = "cuFuture";
    ck_assert_int_eq(scene_blame().confidence, CONFIDENCE_RANGE);
    fail_assert(yes, yes, 10, 0, "f");
    scene.incident.dictionary.kernels.items[0].launches_kernels = true;
    ck_assert_uint_eq(scene_blame().suspects.count, 2);
}
END_TEST

Suite *test_suite(void)
{
    return SUITE_OF(
        "blame", the_window_decides_between_exact_and_range,
        a_slow_error_with_no_sign_of_recovery_makes_the_last_look_stale,
        a_sole_unfinished_operation_is_exact_however_late,
        a_kernel_that_launches_others_is_only_likely,
        a_finished_kernel_stays_a_suspect_behind_later_ones_that_finished,
        a_kernel_that_launches_others_is_only_likely, blind_spots_forbid_exact,
        nothing_behind_a_wait_has_started,
        a_launch_that_slipped_in_before_a_waits_mark_can_be_overlapped,
        a_value_wait_is_a_suspect_only_if_its_address_may_be_gone,
        the_legacy_stream_passes_a_hold_on, overlapping_calls_and_programmatic_chains_stay_listed,
        work_entered_after_the_error_counts_only_if_alone, evidence_makes_one_of_several_likely,
        a_waiting_collective_ranks_last, graph_markers_need_no_watcher,
        a_replay_that_overtook_a_fresh_frontier_discredits_all_timing, an_unmarked_graph_is_a_range,
        a_hang_is_blamed_on_what_the_others_wait_for,
        an_asserts_message_rules_out_only_what_cannot_have_printed_it);
}
