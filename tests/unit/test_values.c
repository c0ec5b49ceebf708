#include "analyze/scene.h"
#include "support/suite.h"

#include "analyze/values/buffers.h"
#include "analyze/values/element.h"
#include "analyze/values/suspicion.h"
#include "report/words/values.h"

#include <math.h>
#include <string.h>

#define GATHER_LONG "_Z6gatherPKlll"
#define GATHER_UNTYPED "gather"
#define GATHER_TORCH "_ZN2at6native6gatherEPKlll"

enum {
    COUNT = 1024
};

static union {
    int64_t longs[COUNT];
    int32_t ints[2 * COUNT];
    float floats[2 * COUNT];
    double doubles[COUNT];
    uint16_t halves[4 * COUNT];
    uint8_t bytes[8 * COUNT];
} memory;

static bool read_bytes(void *context, uint64_t address, void *out, uint64_t size)
{
    (void)context;
    return memcpy(out, memory.bytes + (address - DEVICE_BASE), size);
}

static void start(uint64_t allocation_size)
{
    scene_start(ERROR_ASSERT);
    ALLOCATE(allocation_size, .line = 1);
}

static void add_tensor(uint64_t size)
{
    (void)array_append(
        &scene.arena, &scene.incident.tensors,
        (struct trace_tensor){.address = DEVICE_BASE, .size = size, .time_ns = scene.now_ns++});
}

/* Launches a kernel with the buffer and two integers. */
static struct trace_rerun summarize(const char *kernel, int64_t first, int64_t second)
{
    CALL(.kernel = KERNEL(kernel, 8, 8, 8), .words = {DEVICE_BASE, first, second});
    struct incident_index *index = incident_index_build(&scene.incident, &scene.arena);
    struct work work = work_of(index, scene.incident.streams.items->pending.items, NULL);
    struct trace_rerun rerun = {0};
    struct memory_source source = {.read = read_bytes};
    spans_add(&source.readable, DEVICE_BASE, DEVICE_BASE + sizeof(memory), &scene.arena);
    buffers_summarize(&rerun, &work, &source, UINT64_MAX, &scene.arena);
    ck_assert_uint_eq(rerun.values.count, 1);
    return rerun;
}

static const char *sentence(const char *kernel, int64_t first, int64_t second)
{
    return values_sentence(summarize(kernel, first, second).values.items, &scene.arena);
}

static void fill_ids(int64_t size)
{
    start(sizeof(memory));
    for (int i = 0; i < COUNT; i++)
        memory.longs[i] = i % size;
}

START_TEST(an_index_at_the_tables_size_stands_out)
{
    fill_ids(1000);
    memory.longs[717] = 1000;
    ck_assert_str_eq(sentence(GATHER_LONG, COUNT, 1000),
                     "Parameter 1 (1,024 int64) held 0 to 999, except 1000 at element 717.");
}
END_TEST

START_TEST(healthy_indices_have_no_outlier)
{
    fill_ids(1000);
    ck_assert_str_eq(sentence(GATHER_LONG, 512, 1000), "Parameter 1 (1,024 int64) held 0 to 999.");
}
END_TEST

static const char *sentence_on_table(const char *kernel, const char *condition,
                                     uint32_t table_element)
{
    static uint32_t length = COUNT, table_shape[] = {24, 64};
    const uint64_t table = DEVICE_BASE + MIB;
    scene.incident.allocations.items->size = 2 * MIB;
    scene.incident.assertion.condition = condition;
    struct trace_tensor tensors[] = {
        {DEVICE_BASE, sizeof(memory), scene.now_ns++,
         .layout = {sizeof(memory), "int64", GTRACE_ELEMENT_INT64, {.items = &length, .count = 1}}},
        {table, 6144, scene.now_ns++,
         .layout = {6144, "other", table_element, {.items = table_shape, .count = 2}}},
    };
    for (size_t i = 0; i < COUNT_OF(tensors); i++)
        (void)array_append(&scene.arena, &scene.incident.tensors, tensors[i]);
    return sentence(kernel, 24, (int64_t)table);
}

START_TEST(an_index_reaches_the_tables_size_however_low_or_few_the_valid_ones_are)
{
    fill_ids(9);
    memory.longs[5] = 24;
    assert_contains(
        sentence_on_table(GATHER_TORCH, "ind < ind_dim_size && \"index\"", GTRACE_ELEMENT_FLOAT32),
        "held 0 to 8, except 24 at [5].");
    fill_ids(100);
    assert_contains(sentence_on_table(GATHER_TORCH, "idx < size", GTRACE_ELEMENT_FLOAT32),
                    "held 0 to 23, except 24 at [24]");
}
END_TEST

START_TEST(integers_that_may_be_no_indices_are_not_held_to_a_tables_size)
{
    fill_ids(100);
    assert_contains(sentence_on_table(GATHER_LONG, "idx < size", GTRACE_ELEMENT_FLOAT32),
                    "held 0 to 99.");
    fill_ids(100);
    assert_contains(sentence_on_table(GATHER_TORCH, "weight >= 0", GTRACE_ELEMENT_FLOAT32),
                    "held 0 to 99.");
    fill_ids(100);
    assert_contains(sentence_on_table(GATHER_TORCH, "idx < size", GTRACE_ELEMENT_INT32),
                    "held 0 to 99.");
}
END_TEST

START_TEST(a_negative_label_stands_out_unless_the_kernel_was_given_it)
{
    fill_ids(100);
    memory.longs[3] = memory.longs[9] = -100;
    assert_contains(sentence(GATHER_LONG, 100, 0), "0 to 99, except -100 at elements 3 and 9.");
    fill_ids(100);
    memory.longs[3] = -100;
    assert_contains(sentence(GATHER_LONG, 100, -100), "held -100 to 99.");
}
END_TEST

START_TEST(a_far_value_stands_out_with_no_bound_and_no_type)
{
    fill_ids(1);
    memory.longs[5] = 1LL << 40;
    ck_assert_str_eq(sentence(GATHER_UNTYPED, 0, 0),
                     "Parameter 1 (1,024 values, int64 at a guess) held only 0, except "
                     "1099511627776 at element 5.");
}
END_TEST

START_TEST(a_bound_is_taken_from_the_assertion)
{
    fill_ids(8);
    scene.incident.allocations.items->size = 64;
    scene.incident.assertion.condition = "0 <= tmp5 < 7";
    assert_contains(sentence(GATHER_LONG, 0, 0),
                    "[0, 1, 2, 3, 4, 5, 6, 7], where the odd one out is 7 at element 7.");
}
END_TEST

START_TEST(only_an_outlier_that_may_not_have_been_read_is_doubted)
{
    static const char doubt[] = "Element 5 may be a leftover, past the buffer's end.";
    for (int outliers = 0; outliers <= 2; outliers++) {
        fill_ids(8);
        add_tensor(512);
        for (int i = 0; i < outliers; i++)
            memory.longs[5 + i] = 100000;
        for (int i = 16; i < COUNT; i++)
            memory.longs[i] = 0;
        const struct trace_values *values = summarize(GATHER_LONG, 0, 0).values.items;
        ck_assert(values->doubtful && values->outlier_count == (uint64_t)outliers);
        const char *on_assert = values_guilty_sentence(values, ERROR_ASSERT, &scene.arena);
        const char *on_access = values_guilty_sentence(values, ERROR_ILLEGAL_ADDRESS, &scene.arena);
        ck_assert((strstr(on_assert, doubt) != NULL) == (outliers == 2));
        ck_assert((strstr(on_access, doubt) != NULL) == (outliers > 0));
    }
}
END_TEST

START_TEST(a_short_buffer_of_one_value_is_not_listed)
{
    fill_ids(1);
    scene.incident.allocations.items->size = 64;
    ck_assert_str_eq(sentence(GATHER_LONG, 0, 0), "Parameter 1 (8 int64) held only 0.");
}
END_TEST

START_TEST(floats_give_their_nans_and_far_values)
{
    start(sizeof(memory));
    for (int i = 0; i < 2 * COUNT; i++)
        memory.floats[i] = (float)(i % 9 + 1) / 8;
    memory.floats[4] = NAN;
    memory.floats[6] = -INFINITY;
    memory.floats[8] = 50;
    struct trace_rerun rerun = summarize("_Z4lossPKfll", 0, 0);
    assert_contains(values_sentence(rerun.values.items, &scene.arena),
                    "held 0.125 to 1.125, except NaN at element 4, -infinity at 6 and 50 at 8.");
    ck_assert(rerun.values.items->nans == 1 && rerun.values.items->infinities == 1);
    ck_assert(values_most_guilty(&rerun, ERROR_ASSERT));
    ck_assert(!values_most_guilty(&rerun, ERROR_ILLEGAL_ADDRESS));
}
END_TEST

START_TEST(indices_that_are_floats_say_so)
{
    start(sizeof(memory));
    for (int i = 0; i < 2 * COUNT; i++)
        memory.floats[i] = (float)(i - COUNT) / 997;
    assert_contains(sentence(GATHER_LONG, 0, 0), "which looks more like float32 data.");
}
END_TEST

START_TEST(a_tensors_stale_tail_is_left_out)
{
    fill_ids(1000);
    scene.incident.allocations.items->size = 2 * MIB;
    add_tensor(5120);
    for (int i = 600; i < COUNT; i++)
        memory.longs[i] = i < 640 ? 1LL << 50 : -7;
    DONE(.kernel = KERNEL("writer", 8), .words = {DEVICE_BASE});
    ck_assert_str_eq(sentence(GATHER_LONG, 0, 0), "Parameter 1 (about 600 int64) held 0 to 599.");
}
END_TEST

START_TEST(an_output_that_nothing_wrote_is_not_guilty)
{
    fill_ids(10);
    memory.longs[1] = -3;
    DONE(.line = 2);
    add_tensor(sizeof(memory));
    struct trace_rerun rerun = summarize(GATHER_LONG, 0, 0);
    ck_assert_uint_eq(rerun.values.items->outlier_count, 1);
    ck_assert(!values_most_guilty(&rerun, ERROR_ASSERT));
}
END_TEST

START_TEST(a_buffer_in_a_pool_ends_at_the_next_pointer)
{
    fill_ids(1000);
    scene.incident.allocations.items->size = 64 * MIB;
    DONE(.kernel = KERNEL("neighbour", 8), .words = {DEVICE_BASE + 4096});
    assert_contains(sentence(GATHER_LONG, 0, 0), "(about 512 int64) held 0 to 511.");
}
END_TEST

START_TEST(a_batch_of_copies_does_not_give_a_buffers_length)
{
    for (uint64_t copies = 1; copies <= 2; copies++) {
        fill_ids(1000);
        scene.incident.allocations.items->size = 64 * MIB;
        DONE(.kernel = KERNEL("neighbour", 8), .words = {DEVICE_BASE + 4096});
        DONE(.kind = GTRACE_KIND_COPY, .values = {DEVICE_BASE, 4000, HEAP_ADDRESS, copies});
        ck_assert_uint_eq(summarize(GATHER_LONG, 0, 0).values.items->count, copies > 1 ? 512 : 500);
    }
}
END_TEST

START_TEST(a_writer_on_another_stream_is_mentioned)
{
    fill_ids(10);
    uint32_t writer = KERNEL("writer", 8);
    scene.now_ns += NS_PER_MS;
    DONE(.kernel = writer, .stream = SIDE, .words = {DEVICE_BASE + 64});
    scene.now_ns -= NS_PER_MS;
    assert_contains(sentence(GATHER_LONG, 0, 0), "Other work may have changed it");
}
END_TEST

START_TEST(types_are_guessed_from_their_bits)
{
    static const enum gtrace_element elements[] = {
        GTRACE_ELEMENT_INT32,   GTRACE_ELEMENT_UINT8,    GTRACE_ELEMENT_FLOAT32,
        GTRACE_ELEMENT_FLOAT64, GTRACE_ELEMENT_BFLOAT16, GTRACE_ELEMENT_FLOAT16,
        GTRACE_ELEMENT_UNKNOWN,
    };
    for (size_t kind = 0; kind < COUNT_OF(elements); kind++) {
        uint32_t size = element_type(elements[kind])->size, seed = 1;
        for (size_t i = 0; i < sizeof(memory) / size; i++) {
            uint32_t noise = (seed = seed * 1664525 + 1013904223) >> 16;
            double number = (noise - 32768.0) / 33331;
            uint64_t bits[] = {
                noise % 5000, noise >> 15, 0, 0, 0x3c00 + noise % 0x400, 0x2000 + noise % 0x1c00,
                noise >> 8};
            memcpy(&bits[2], &(float){(float)number}, sizeof(float));
            memcpy(&bits[3], &number, sizeof(number));
            memcpy(memory.bytes + i * size, &bits[kind], size);
        }
        ck_assert_int_eq(element_guess(memory.bytes, sizeof(memory)), elements[kind]);
    }
    for (int i = 0; i < 2 * COUNT; i++)
        memory.floats[i] = 1;
    ck_assert_int_eq(element_guess(memory.bytes, sizeof(memory)), GTRACE_ELEMENT_FLOAT32);
}
END_TEST

START_TEST(half_floats_are_widened)
{
    static const uint16_t halves[] = {0xc100, 0x0001, 0x7c00};
    const uint8_t *bytes = (const uint8_t *)halves;
    ck_assert(element_as_double(element_read(GTRACE_ELEMENT_FLOAT16, bytes, 0)) == -2.5);
    ck_assert(element_as_double(element_read(GTRACE_ELEMENT_FLOAT16, bytes, 1)) == 0x1p-24);
    ck_assert(isinf(element_as_double(element_read(GTRACE_ELEMENT_FLOAT16, bytes, 2))));
    ck_assert(element_as_double(element_read(GTRACE_ELEMENT_BFLOAT16, bytes, 0)) == -8);
}
END_TEST

Suite *test_suite(void)
{
    return SUITE_OF(
        "values", an_index_at_the_tables_size_stands_out, healthy_indices_have_no_outlier,
        an_index_reaches_the_tables_size_however_low_or_few_the_valid_ones_are,
        integers_that_may_be_no_indices_are_not_held_to_a_tables_size,
        a_negative_label_stands_out_unless_the_kernel_was_given_it,
        a_far_value_stands_out_with_no_bound_and_no_type, a_bound_is_taken_from_the_assertion,
        only_an_outlier_that_may_not_have_been_read_is_doubted,
        a_short_buffer_of_one_value_is_not_listed, floats_give_their_nans_and_far_values,
        indices_that_are_floats_say_so, a_tensors_stale_tail_is_left_out,
        an_output_that_nothing_wrote_is_not_guilty, a_buffer_in_a_pool_ends_at_the_next_pointer,
        a_batch_of_copies_does_not_give_a_buffers_length, a_writer_on_another_stream_is_mentioned,
        types_are_guessed_from_their_bits, half_floats_are_widened);
}
