#include "analyze/scene.h"
#include "report/words/findings.h"
#include "support/suite.h"

#define ADD "_Z3addPfPKf"                         /* add(float *, const float *) */
#define TAKES_STRUCT "_Z4step4Args"               /* step(Args) */
#define TORCH "_ZN2at6native11elementwiseIiEEvT_" /* at::native::elementwise<int> */

static const struct suspect *first_suspect(void)
{
    struct blame blame = scene_blame();
    ck_assert_uint_gt(blame.suspects.count, 0);
    return blame.suspects.items;
}

static const struct finding *expect(enum finding_kind kind, bool guess)
{
    const struct finding *finding = finding_of(first_suspect(), kind);
    ck_assert_msg(finding, "no %s", finding_kind_name(kind));
    ck_assert_msg(finding->guess == guess, "guess is %d: %s", finding->guess,
                  finding_words(finding, &scene.arena));
    return finding;
}

static void expect_no_accusation(void)
{
    const struct suspect *suspect = first_suspect();
    array_for_each(finding, &suspect->findings)
        ck_assert_msg(!finding_accuses(finding->kind), "%s", finding_words(finding, &scene.arena));
}

/* Starts a scene, and gives a live buffer. */
static uint64_t start(uint32_t error)
{
    scene_start(error);
    return ALLOCATE(MIB, .line = 1);
}

START_TEST(a_first_launch_of_a_plain_kernel_is_checked)
{
    uint64_t good = start(ERROR_ILLEGAL_ADDRESS);
    CALL(.kernel = KERNEL(ADD, 8, 8), .words = {good, 0});
    ck_assert_uint_eq(expect(FINDING_NULL_POINTER, true)->argument.parameter, 2);

    good = start(ERROR_ILLEGAL_ADDRESS);
    CALL(.kernel = KERNEL(ADD, 8, 8), .words = {STACK_ADDRESS, good});
    assert_contains(finding_words(expect(FINDING_HOST_POINTER, false), &scene.arena), "stack");

    good = start(ERROR_MISALIGNED);
    CALL(.kernel = KERNEL(ADD, 8, 8), .words = {good + 4, good + 1});
    assert_contains(finding_words(expect(FINDING_MISALIGNED_POINTER, false), &scene.arena),
                    "needs 4");
    ck_assert_uint_eq(first_suspect()->findings.count, 1);

    good = start(ERROR_ILLEGAL_ADDRESS);
    CALL(.kernel = KERNEL(ADD, 8, 8), .words = {good, 0xdeadbeef0});
    expect(FINDING_WILD_POINTER, true);
}
END_TEST

START_TEST(a_freed_pointer_names_both_calls)
{
    start(ERROR_ILLEGAL_ADDRESS);
    uint64_t gone = ALLOCATE(MIB, .line = 2);
    FREE(gone, .line = 3);
    CALL(.kernel = KERNEL(ADD, 8, 8), .words = {gone + 64, gone + 64});
    const struct finding *finding = expect(FINDING_FREED_POINTER, false);
    assert_contains(finding_words(finding, &scene.arena), "freed at app.py:3 by thread 4121");
    assert_contains(finding_words(finding, &scene.arena), "allocated at app.py:2");
    ck_assert_uint_eq(finding->places.count, 2);
    scene.incident.error = ERROR_ASSERT;
    expect_no_accusation();
}
END_TEST

START_TEST(memory_is_judged_as_it_was_at_the_launch)
{
    uint64_t reused = start(ERROR_ILLEGAL_ADDRESS);
    FREE(reused, .line = 2);
    ALLOCATE(MIB, .values = {reused});
    CALL(.kernel = KERNEL(ADD, 8, 8), .words = {reused, reused});
    FREE(reused, .line = 3);
    expect_no_accusation();
}
END_TEST

START_TEST(a_stream_ordered_free_must_follow_the_kernel)
{
    for (int ordered = 0; ordered < 2; ordered++) {
        scene_start(ERROR_ILLEGAL_ADDRESS);
        uint64_t buffer = ALLOCATE(MIB, .memory = GTRACE_MEMORY_POOL);
        CALL(.kernel = KERNEL(ADD, 8, 8), .words = {buffer, buffer});
        DONE(.kind = GTRACE_KIND_RECORD_EVENT, .values = {5});
        DONE(.kind = GTRACE_KIND_WAIT_EVENT, .stream = SIDE, .values = {ordered ? 5 : 6});
        FREE(buffer, .stream = SIDE);
        if (ordered)
            expect_no_accusation();
        else
            assert_contains(finding_words(expect(FINDING_FREED_POINTER, true), &scene.arena),
                            "nothing made it wait");
    }
}
END_TEST

START_TEST(an_unmapped_range_inside_a_reservation_is_freed)
{
    scene_start(ERROR_ILLEGAL_ADDRESS);
    uint64_t base = ALLOCATE(64 * MIB, .memory = GTRACE_MEMORY_RESERVED);
    ALLOCATE(2 * MIB, .memory = GTRACE_MEMORY_MAPPED, .values = {base});
    FREE(base, .line = 3);
    CALL(.kernel = KERNEL(ADD, 8, 8), .words = {base + 32 * MIB, base});
    ck_assert_uint_eq(expect(FINDING_FREED_POINTER, false)->argument.parameter, 2);
    ck_assert_uint_eq(first_suspect()->findings.count, 1);
}
END_TEST

START_TEST(a_graph_node_keeps_an_address_that_is_freed_later)
{
    uint64_t out = start(ERROR_ILLEGAL_ADDRESS);
    uint64_t in = ALLOCATE(MIB, .line = 2);
    struct scene_call node = {.kernel = KERNEL(TORCH, 4, 1, 16), .words = {99, 0, out, in}};
    uint32_t graph = scene_graph(&node, 1, 0);
    FREE(in, .line = 7);
    CALL(.kind = GTRACE_KIND_GRAPH_LAUNCH, .graph = graph, .values = {0, 1, 1});
    const struct finding *finding = expect(FINDING_FREED_POINTER, false);
    assert_contains(finding_words(finding, &scene.arena), "Offset 8 of parameter 3");
    assert_contains(finding_words(finding, &scene.arena), "freed at app.py:7");
}
END_TEST

START_TEST(a_librarys_end_pointer_is_not_a_freed_neighbour)
{
    uint64_t begin = start(ERROR_ILLEGAL_ADDRESS);
    FREE(ALLOCATE(MIB, .line = 2), .line = 3);
    CALL(.kernel = KERNEL("_ZN6thrust4sortEPfS0_", 8, 8), .words = {begin, begin + MIB});
    expect_no_accusation();
}
END_TEST

START_TEST(pageable_memory_is_legal_where_the_gpu_reads_it)
{
    for (int guarded = 0; guarded < 2; guarded++) {
        uint64_t good = start(ERROR_ILLEGAL_ADDRESS);
        scene.incident.devices.items[0].reads_pageable_memory = true;
        CALL(.kernel = KERNEL("add_bias", 8, 8),
             .words = {good, guarded ? GUARDED_ADDRESS : HEAP_ADDRESS});
        if (guarded)
            assert_contains(finding_words(expect(FINDING_HOST_POINTER, false), &scene.arena),
                            "cannot be read");
        else
            expect_no_accusation();
    }
}
END_TEST

START_TEST(padding_integers_globals_and_optional_nulls_are_innocent)
{
    uint64_t good = start(ERROR_ILLEGAL_ADDRESS);
    CALL(.kernel = KERNEL(TORCH, 56),
         .words = {good, STACK_ADDRESS, HEAP_ADDRESS, 0, ~0ULL, good + 2});
    expect_no_accusation();

    good = start(ERROR_ILLEGAL_ADDRESS);
    CALL(.kernel = KERNEL("_Z4seedPfS_mm", 8, 8, 8, 8),
         .words = {good, DEVICE_BASE + 900 * MIB, HEAP_ADDRESS, 0});
    expect_no_accusation();

    good = start(ERROR_ILLEGAL_ADDRESS);
    CALL(.kernel = KERNEL(TAKES_STRUCT, 24), .words = {good, STACK_ADDRESS, 0});
    expect_no_accusation();

    good = start(ERROR_ILLEGAL_ADDRESS);
    uint32_t add = KERNEL(ADD, 8, 8);
    DONE(.kernel = add, .words = {good, 0});
    CALL(.kernel = add, .words = {good, 0});
    expect_no_accusation();
}
END_TEST

START_TEST(a_word_that_always_was_a_pointer_is_accused_inside_a_struct)
{
    uint64_t good = start(ERROR_ILLEGAL_ADDRESS);
    uint32_t kernel = KERNEL(TORCH, 48);
    for (int i = 0; i < 2; i++)
        DONE(.kernel = kernel, .line = 5, .words = {HEAP_ADDRESS, good, good});
    CALL(.kernel = kernel, .line = 5, .words = {HEAP_ADDRESS, good, HEAP_ADDRESS + 64});
    const struct finding *finding = expect(FINDING_HOST_POINTER, true);
    ck_assert_uint_eq(finding->argument.position - finding->argument.start, 16);
    assert_contains(finding_words(finding, &scene.arena), "Earlier launches");
}
END_TEST

START_TEST(a_worker_that_never_set_its_device_is_named)
{
    scene_start(ERROR_ILLEGAL_ADDRESS);
    uint64_t remote = ALLOCATE(MIB, .device = 1);
    (void)array_append(&scene.arena, &scene.incident.threads,
                       (struct trace_thread_state){.thread = 1});
    uint32_t kernel = KERNEL("_Z5scalePf", 8);
    DONE(.kernel = kernel, .device = 1, .words = {remote});
    CALL(.kernel = kernel, .words = {remote});
    assert_contains(finding_words(expect(FINDING_WRONG_DEVICE, false), &scene.arena),
                    "never called cudaSetDevice, so it launched on GPU 0 with GPU 1's memory");
    scene.incident.devices.items[0].peers = 1 << 1;
    expect_no_accusation();
}
END_TEST

START_TEST(changes_are_against_the_last_good_launch_from_the_line)
{
    uint64_t good = start(ERROR_ILLEGAL_ADDRESS);
    uint32_t kernel = KERNEL("_Z4fillPfi", 8, 4);
    DONE(.kernel = kernel, .line = 5, .grid = 8, .words = {good, 512});
    DONE(.kernel = kernel, .line = 6, .grid = 1, .words = {good, 1});
    CALL(.kernel = kernel, .line = 5, .grid = 10, .words = {good + 4, 600});
    const char *text = finding_words(expect(FINDING_CHANGED, false), &scene.arena);
    assert_contains(text, "the grid from 8x1x1 to 10x1x1; parameter 2 from 512 to 600");
    assert_contains(text, "alignment of parameter 1");
}
END_TEST

START_TEST(a_shape_that_a_good_launch_had_is_no_change)
{
    uint64_t good = start(ERROR_ILLEGAL_ADDRESS);
    uint32_t kernel = KERNEL("_Z4fillPfi", 8, 4);
    DONE(.kernel = kernel, .line = 5, .grid = 10, .words = {good, 600});
    DONE(.kernel = kernel, .line = 5, .grid = 8, .words = {good, 512});
    CALL(.kernel = kernel, .line = 5, .grid = 10, .words = {good, 600});
    ck_assert_ptr_null(finding_of(first_suspect(), FINDING_CHANGED));
}
END_TEST

START_TEST(a_batch_of_copies_is_known_to_fill_only_its_first_destination)
{
    static const struct {
        uint64_t copies, offset;
        bool is_late;
    } cases[] = {{0, 512, true}, {4, 0, true}, {4, 512, false}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        uint64_t buffer = start(ERROR_ASSERT);
        DONE(.kind = GTRACE_KIND_COPY, .stream = SIDE,
             .values = {buffer, 4096, HEAP_ADDRESS, cases[i].copies});
        CALL(.kernel = KERNEL("_Z5scalePf", 8), .words = {buffer + cases[i].offset});
        ck_assert_int_eq(finding_of(first_suspect(), FINDING_LATE_COPY) != NULL, cases[i].is_late);
    }
}
END_TEST

START_TEST(the_nearest_users_of_a_buffer_are_named)
{
    uint64_t buffer = start(ERROR_ASSERT);
    uint32_t kernel = KERNEL("_Z5scalePf", 8);
    for (uint32_t line = 2; line <= 6; line++)
        CALL(.kernel = kernel, .line = line, .words = {buffer}, .finished = line < 4);
    assert_contains(finding_words(expect(FINDING_SHARED_BUFFER, true), &scene.arena),
                    "before it by scale at app.py:3, and after it by scale at app.py:5");
}
END_TEST

/* Ways to make work on MAIN wait for what is already on SIDE. */
static const struct scene_call orderings[][2] = {
    {{.kind = GTRACE_KIND_RECORD_EVENT, .stream = SIDE, .values = {9}},
     {.kind = GTRACE_KIND_WAIT_EVENT, .values = {9}}},
    {{.kind = GTRACE_KIND_RECORD_EVENT, .stream = SIDE, .values = {9}},
     {.kind = GTRACE_KIND_SYNC_EVENT, .flags = GTRACE_FLAG_QUERY, .values = {0, 9}}},
    {{.kind = GTRACE_KIND_SYNC_STREAM, .stream = SIDE}},
    {{.kind = GTRACE_KIND_SYNC_CONTEXT}},
    {{.kind = GTRACE_KIND_COPY, .stream = SIDE, .flags = GTRACE_FLAG_BLOCKING}},
    {{.kind = GTRACE_KIND_WAIT_VALUE}},
};

START_TEST(any_ordering_in_either_direction_is_no_race)
{
    for (size_t i = 0; i < 2 * COUNT_OF(orderings); i++) {
        uint64_t buffer = start(ERROR_ASSERT);
        uint32_t kernel = KERNEL("_Z5scalePf", 8);
        CALL(.kernel = kernel, .stream = SIDE, .words = {buffer}, .finished = i % 2);
        for (size_t step = 0; step < 2; step++) {
            struct scene_call call = orderings[i / 2][step];
            call.finished = true;
            scene_call(call);
        }
        CALL(.kernel = kernel, .words = {buffer}, .finished = !(i % 2));
        expect_no_accusation();
    }
    uint64_t buffer = start(ERROR_ASSERT);
    DONE(.kind = GTRACE_KIND_MEMSET, .stream = LEGACY, .values = {buffer});
    CALL(.kernel = KERNEL("_Z5scalePf", 8), .stream = BLOCKING, .words = {buffer});
    expect_no_accusation();
}
END_TEST

START_TEST(two_copies_from_one_source_are_no_race)
{
    uint64_t source = start(ERROR_ILLEGAL_ADDRESS);
    DONE(.kind = GTRACE_KIND_COPY, .stream = SIDE, .values = {HEAP_ADDRESS, 8, source});
    CALL(.kind = GTRACE_KIND_COPY, .values = {STACK_ADDRESS, 8, source});
    expect_no_accusation();
    DONE(.kind = GTRACE_KIND_COPY, .stream = SIDE, .values = {source, 8, HEAP_ADDRESS});
    expect(FINDING_STREAM_RACE, true);
}
END_TEST

START_TEST(a_block_reused_under_a_side_stream_is_a_race)
{
    uint64_t index = start(ERROR_ASSERT);
    uint32_t fill = KERNEL(TORCH, 8);
    DONE(.kernel = fill, .line = 10, .words = {index});
    DONE(.kind = GTRACE_KIND_RECORD_EVENT, .values = {9});
    DONE(.kind = GTRACE_KIND_WAIT_EVENT, .stream = SIDE, .values = {9});
    CALL(.kernel = KERNEL(TORCH, 4, 40), .stream = SIDE, .line = 11, .words = {4, 0, 7, index});
    DONE(.kind = GTRACE_KIND_MEMSET, .line = 12, .values = {index});
    DONE(.kernel = fill, .line = 13, .words = {index});
    const struct finding *race = expect(FINDING_STREAM_RACE, true);
    assert_contains(finding_words(race, &scene.arena), "The buffer at offset 16 of parameter 2 ");
    assert_contains(finding_words(race, &scene.arena),
                    "elementwise at app.py:13 (stream 7) and a memset at app.py:12");
    ck_assert_uint_eq(race->places.count, 2);
}
END_TEST

Suite *test_suite(void)
{
    return SUITE_OF(
        "findings", a_first_launch_of_a_plain_kernel_is_checked, a_freed_pointer_names_both_calls,
        memory_is_judged_as_it_was_at_the_launch, a_stream_ordered_free_must_follow_the_kernel,
        an_unmapped_range_inside_a_reservation_is_freed,
        a_graph_node_keeps_an_address_that_is_freed_later,
        a_librarys_end_pointer_is_not_a_freed_neighbour,
        pageable_memory_is_legal_where_the_gpu_reads_it,
        padding_integers_globals_and_optional_nulls_are_innocent,
        a_word_that_always_was_a_pointer_is_accused_inside_a_struct,
        a_worker_that_never_set_its_device_is_named,
        changes_are_against_the_last_good_launch_from_the_line,
        a_shape_that_a_good_launch_had_is_no_change,
        a_batch_of_copies_is_known_to_fill_only_its_first_destination,
        the_nearest_users_of_a_buffer_are_named, any_ordering_in_either_direction_is_no_race,
        two_copies_from_one_source_are_no_race, a_block_reused_under_a_side_stream_is_a_race);
}
