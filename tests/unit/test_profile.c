/* The limits of the profile analysis, which take more events than a test of a command can have. */
#include "support/build.h"
#include "support/suite.h"

#include "analyze/usage/profile.h"
#include "support/words.h"

static const struct trace_checkpoint no_checkpoint;

static uint32_t span_signature(struct arena *arena, struct trace_dictionary *dictionary,
                               const char *kernel)
{
    return build_signature(arena, dictionary,
                           (struct trace_signature){
                               .kind = GTRACE_KIND_SPAN,
                               .subject = GTRACE_KIND_LAUNCH,
                               .kernel = build_kernel(arena, dictionary, kernel),
                           });
}

START_TEST(histogram_is_close_at_every_size)
{
    for (uint64_t value = 1; value < UINT64_MAX / 3; value += value / 7 + 1) {
        CLEANUP(arena_deinit) struct arena arena = {0};
        struct histogram histogram = {0};
        histogram_add(&histogram, 0, &arena);
        histogram_add(&histogram, UINT64_MAX, &arena);
        histogram_add(&histogram, value, &arena);
        uint64_t median = 0;
        ck_assert(histogram_percentile(&histogram, 50, &median));
        ck_assert_uint_le(median > value ? median - value : value - median, value / 100);
    }
}
END_TEST

START_TEST(histogram_without_memory_gives_no_percentile)
{
    CLEANUP(arena_deinit) struct arena arena = {.limit = 1};
    struct histogram histogram = {0};
    uint64_t median;
    ck_assert(!histogram_percentile(&histogram, 50, &median));
    histogram_add(&histogram, 70, &arena);
    histogram_add(&histogram, 30, &arena);
    ck_assert(!histogram_percentile(&histogram, 50, &median));
    ck_assert_uint_eq(histogram.least, 30);
    ck_assert_uint_eq(histogram.most, 70);
}
END_TEST

static void add_interval(struct profile_idle *idle, uint64_t start_ns, uint64_t length_ns)
{
    profile_idle_add(
        idle, (struct profile_interval){.start_ns = start_ns, .end_ns = start_ns + length_ns});
}

/* As two threads' activity buffers do, each block delivers its odd intervals before its even. */
START_TEST(idle_time_is_exact_beyond_the_buffer)
{
    const uint64_t block = 100000;
    const uint64_t count = 12 * block;
    CLEANUP(profile_idle_deinit) struct profile_idle idle = {0};
    for (uint64_t first = 0; first < count; first += block) {
        for (uint64_t i = first + 1; i < first + block; i += 2)
            add_interval(&idle, 10 * i, 7);
        for (uint64_t i = first; i < first + block; i += 2)
            add_interval(&idle, 10 * i, 7);
    }
    profile_idle_finish(&idle);
    ck_assert_uint_eq(idle.late, 0);
    ck_assert_uint_eq(idle.devices[0].idle_ns, 3 * (count - 1));
    ck_assert_uint_eq(profile_busy_ns(&idle.devices[0]), 7 * count);
}
END_TEST

START_TEST(an_interval_that_comes_too_late_is_noticed)
{
    CLEANUP(profile_idle_deinit) struct profile_idle idle = {0};
    for (uint64_t i = 0; i < 600000; i++)
        add_interval(&idle, 10 * i, 7);
    add_interval(&idle, 7, 3);
    profile_idle_finish(&idle);
    ck_assert_uint_eq(idle.late, 1);
}
END_TEST

START_TEST(the_longest_gaps_are_kept_in_order)
{
    static const uint64_t gaps[] = {3, 9, 1, 7, 8, 2, 6, 5};
    static const uint64_t longest[PROFILE_LONGEST_GAPS] = {9, 8, 7, 6, 5};
    CLEANUP(profile_idle_deinit) struct profile_idle idle = {0};
    uint64_t start_ns = 0;
    add_interval(&idle, start_ns, 1);
    for (size_t i = 0; i < COUNT_OF(gaps); i++) {
        start_ns += 1 + gaps[i];
        add_interval(&idle, start_ns, 1);
    }
    profile_idle_finish(&idle);
    for (size_t i = 0; i < COUNT_OF(longest); i++)
        ck_assert_uint_eq(idle.devices[0].longest[i].length_ns, longest[i]);
}
END_TEST

START_TEST(endless_new_kernels_share_a_row_and_lose_no_time)
{
    const uint64_t segments = 50;
    const uint64_t kernels = 1000;
    CLEANUP(profile_deinit) struct profile profile = {0};
    for (uint64_t segment = 0; segment < segments; segment++) {
        CLEANUP(arena_deinit) struct arena arena = {0};
        struct trace_dictionary dictionary = {0};
        profile_start_segment(&profile, &dictionary, &no_checkpoint);
        for (uint64_t i = 0; i < kernels; i++) {
            const char *name = words_format(&arena, "%01000d", (int)(segment * kernels + i));
            uint32_t signature = span_signature(&arena, &dictionary, name);
            profile_add_event(&profile, &(struct trace_event){i, signature, .values = {5}});
        }
    }
    profile_finish(&profile);
    ck_assert(!profile.failed);
    ck_assert_uint_eq(profile.measured_ns, 5 * segments * kernels);
    ck_assert_uint_lt(profile.work.count, segments * kernels);
    ck_assert_str_eq(profile.work.rows[0]->key.name, "[other]");
}
END_TEST

START_TEST(ids_that_lead_nowhere_are_harmless)
{
    CLEANUP(arena_deinit) struct arena arena = {0};
    struct trace_dictionary dictionary = {0};
    uint32_t signature = build_signature(&arena, &dictionary,
                                         (struct trace_signature){
                                             .kind = GTRACE_KIND_SPAN,
                                             .subject = GTRACE_KIND_LAUNCH,
                                             .kernel = 99,
                                             .site = 99,
                                             .device = UINT32_MAX,
                                         });
    CLEANUP(profile_deinit) struct profile profile = {.options.grouping = _i};
    profile_start_segment(&profile, &dictionary, &no_checkpoint);
    const uint32_t ids[] = {0, signature, signature + 1, UINT32_MAX};
    for (size_t i = 0; i < COUNT_OF(ids); i++)
        profile_add_event(&profile, &(struct trace_event){1, ids[i], .values = {5}});
    profile_finish(&profile);
    ck_assert_uint_eq(profile.work.count, 1);
    ck_assert_uint_eq(profile.measured_ns, 5);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = SUITE_OF(
        "profile", histogram_is_close_at_every_size, histogram_without_memory_gives_no_percentile,
        idle_time_is_exact_beyond_the_buffer, an_interval_that_comes_too_late_is_noticed,
        the_longest_gaps_are_kept_in_order, endless_new_kernels_share_a_row_and_lose_no_time);
    suite_add_loop(suite, ids_that_lead_nowhere_are_harmless, PROFILE_BY_FULL_STACK + 1);
    return suite;
}
