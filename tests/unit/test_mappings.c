/* The sets of addresses, and the table of mapped memory, against a model with a cell an address. */
#include "analyze/simulator.h"
#include "support/suite.h"

#include "kmd/mappings.h"
#include "support/spans.h"

enum {
    CELLS = 64,
    ROUNDS = 20000,
};

static struct span some_span(uint64_t *random)
{
    uint64_t start = random_below(random, CELLS - 1);
    uint64_t most = CELLS - start < 12 ? CELLS - start : 12;
    return (struct span){start, start + 1 + random_below(random, most)};
}

START_TEST(a_set_holds_what_was_added)
{
    uint64_t random = 1;
    for (int round = 0; round < ROUNDS / 10; round++) {
        CLEANUP(arena_deinit) struct arena arena = {0};
        span_set set = {0};
        int model[CELLS] = {0}, seen[CELLS] = {0};
        for (uint64_t count = random_below(&random, 10); count--;) {
            struct span added = some_span(&random);
            spans_add(&set, added.start, added.end, &arena);
            for (uint64_t at = added.start; at < added.end; at++)
                model[at] = 1;
        }
        struct span asked = some_span(&random);
        spans_for_each(part, spans_next, &set, asked.start, asked.end) {
            for (uint64_t at = part.start; at < part.end; at++)
                seen[at] += 2;
        }
        spans_for_each(part, spans_next_gap, &set, asked.start, asked.end) {
            for (uint64_t at = part.start; at < part.end; at++)
                seen[at] += 1;
        }
        for (uint64_t at = 0; at < CELLS; at++) {
            if (seen[at] != (at >= asked.start && at < asked.end ? 1 + model[at] : 0))
                ck_abort_msg("round %d", round);
        }
    }
}
END_TEST

START_TEST(the_table_holds_what_is_mapped_and_no_more)
{
    uint64_t random = 1;
    mapping_table table = {0};
    struct mapping model[CELLS] = {0};
    for (uint64_t round = 1; round < ROUNDS; round++) {
        struct span span = some_span(&random);
        uint64_t gpus = 1 + random_below(&random, 3);
        bool maps = random_below(&random, 2);
        if (maps)
            mappings_add(&table, (struct mapping){span.start, span.end, 100, gpus, round, round});
        else
            mappings_remove(&table, span.start, span.end, gpus);
        for (uint64_t at = span.start; at < span.end; at++) {
            if (maps)
                model[at] = (struct mapping){.offset = 100 + at - span.start, gpus, round};
            else
                model[at].gpus &= ~gpus;
        }
        for (uint64_t at = 0; at < CELLS; at++) {
            const struct mapping *found = mappings_find(&table, at);
            bool agrees = found ? found->gpus == model[at].gpus &&
                                      found->object == model[at].object &&
                                      found->offset + at - found->start == model[at].offset
                                : !model[at].gpus;
            if (!agrees || table.count > CELLS)
                ck_abort_msg("round %d", (int)round);
        }
    }
    mappings_remove(&table, 0, CELLS, UINT64_MAX);
    ck_assert_uint_eq(table.count, 0);
    free(table.items);
}
END_TEST

START_TEST(memory_stays_mapped_until_its_last_gpu_lets_go)
{
    mapping_table table = {0};
    mappings_add(&table, (struct mapping){10, 20, 0, 1, 7, 7});
    mappings_add(&table, (struct mapping){10, 20, 0, 2, 7, 7});
    mappings_remove(&table, 10, 20, 2);
    ck_assert(mappings_find(&table, 15));
    mappings_remove(&table, 10, 20, 1);
    ck_assert(!mappings_find(&table, 15));
    free(table.items);
}
END_TEST

Suite *test_suite(void)
{
    return SUITE_OF("mappings", a_set_holds_what_was_added,
                    the_table_holds_what_is_mapped_and_no_more,
                    memory_stays_mapped_until_its_last_gpu_lets_go);
}
