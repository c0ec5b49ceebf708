#include "record/profile/ranges.h"
#include "record/profile/timing/origins.h"
#include "record/stack/capture.h"
#include "record/stack/site.h"
#include "support/suite.h"

/* Stand-ins that show whether references balance. */
struct site *site_retain(struct site *site)
{
    if (site)
        site->references++;
    return site;
}

void site_release(struct site *site)
{
    if (site)
        site->references--;
}

void label_retain(struct label *label)
{
    (void)label;
}

void label_release(struct label *label)
{
    (void)label;
}

static uint64_t launch_of(uint32_t correlation)
{
    CLEANUP(origin_release) struct origin origin = {0};
    return origins_find(correlation, &origin) ? origin.launch : 0;
}

START_TEST(keeps_the_latest_calls_across_a_wrap)
{
    static struct site site;
    const uint32_t first = UINT32_MAX - ORIGINS_KEPT;
    for (uint32_t i = 0; i < ORIGINS_KEPT + 10; i++)
        origins_add(&(struct origin){.site = &site, .launch = i + 1, .correlation = first + i});
    ck_assert_uint_eq(launch_of(first + 9), 0);
    ck_assert_uint_eq(launch_of(first + 10), 11);
    ck_assert_uint_eq(launch_of(UINT32_MAX), ORIGINS_KEPT + 1);
    ck_assert_uint_eq(launch_of(0), ORIGINS_KEPT + 2);
    ck_assert_int_eq(site.references, ORIGINS_KEPT);
}
END_TEST

START_TEST(a_reused_id_outlives_its_first_use)
{
    origins_add(&(struct origin){.launch = 1, .correlation = 7});
    origins_add(&(struct origin){.launch = 2, .correlation = 7});
    for (uint32_t i = 0; i < ORIGINS_KEPT - 1; i++)
        origins_add(&(struct origin){.launch = 3, .correlation = 100 + i});
    ck_assert_uint_eq(launch_of(7), 2);
}
END_TEST

START_TEST(forgets_only_nodes_that_do_not_run)
{
    static struct site running, idle;
    const long added = 1500000;
    origins_add_node(1, &running);
    for (long i = 0; i < added; i++) {
        origins_add_node((uint64_t)i + 2, &idle);
        if (i % 100000 == 0)
            site_release(origins_find_node(1));
    }
    ck_assert_int_eq(running.references, 1);
    ck_assert_int_lt(idle.references, added / 2);
    ck_assert_ptr_null(origins_find_node(2));
    ck_assert_ptr_eq(origins_find_node(1), &running);
}
END_TEST

Suite *test_suite(void)
{
    return SUITE_OF("origins", keeps_the_latest_calls_across_a_wrap,
                    a_reused_id_outlives_its_first_use, forgets_only_nodes_that_do_not_run);
}
