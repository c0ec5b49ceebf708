/* Records, numbers and event columns, in memory. */
#include "support/build.h"
#include "support/suite.h"

#include "support/words.h"
#include "trace/block.h"
#include "trace/codec.h"
#include "trace/events.h"
#include "trace/lookup.h"

#include <string.h>

static struct arena arena;

static const uint64_t edges[] = {0, 1, 127, 128, 16383, 16384, UINT32_MAX, INT64_MAX, UINT64_MAX};

START_TEST(numbers_come_back)
{
    CLEANUP(buffer_deinit) struct buffer bytes = {0};
    for (size_t i = 0; i < COUNT_OF(edges); i++)
        append_varint(&bytes, zigzag(edges[i]));
    struct cursor cursor = cursor_over(bytes.data, bytes.size);
    for (size_t i = 0; i < COUNT_OF(edges); i++)
        ck_assert_uint_eq(unzigzag(cursor_varint(&cursor)), edges[i]);
    ck_assert_ptr_null(cursor.error);
    ck_assert_uint_eq(cursor_varint(&cursor), 0);
    ck_assert_ptr_nonnull(cursor.error);
    ck_assert_uint_eq(cursor.error_offset, bytes.size);
}
END_TEST

START_TEST(the_checksum_is_crc32)
{
    ck_assert_uint_eq(checksum_add(0, (const uint8_t *)"123456789", 9), 0xcbf43926);
}
END_TEST

static void fill(const struct schema *schema, void *record, uint64_t *counter);

static void fill_field(const struct field *field, void *member, uint64_t *counter)
{
    static const char *strings[] = {"one", "", "\xff\x1b[2J"};
    static uint8_t bytes[] = {0, 1, 0, 255};
    static uint32_t ids[] = {0, 70000, 3};
    if (field->type == FIELD_NUMBER || field->type == FIELD_NUMBERS) {
        for (size_t i = 0; i < (field->count ? field->count : 1); i++)
            number_store((char *)member + i * field->width, field->width,
                         field->last ? field->last : ++*counter * 0x100000001);
    } else if (field->type == FIELD_STRING) {
        *(const char **)member = strings[++*counter % COUNT_OF(strings)];
    } else if (field->type == FIELD_STRINGS) {
        any_array_store(member, strings, COUNT_OF(strings));
    } else if (field->type == FIELD_BYTES) {
        any_array_store(member, bytes, COUNT_OF(bytes));
    } else if (field->type == FIELD_IDS) {
        any_array_store(member, ids, COUNT_OF(ids));
    } else if (field->type == FIELD_RECORD) {
        fill(field->schema, member, counter);
    } else if (field->type == FIELD_RECORDS) {
        for (int i = 0; i < 2; i++)
            fill(field->schema, array_push_untyped(&arena, member, field->schema->size), counter);
    }
}

/* Gives every member a value, but for those that the reader checks against others. */
static void fill(const struct schema *schema, void *record, uint64_t *counter)
{
    static const char checked[] =
        " kind value_count count frontier graph after beside launched_after order ";
    for (size_t tag = 1; tag < schema->field_count; tag++) {
        const struct field *field = &schema->fields[tag];
        if (field->last || !strstr(checked, words_format(&arena, " %s ", field->name)))
            fill_field(field, (char *)record + field->offset, counter);
    }
}

static const char *decode(const struct schema *schema, const void *data, size_t size, void *record)
{
    struct cursor cursor = cursor_over(data, size);
    record_decode(schema, memset(record, 0, schema->size), &cursor, &arena);
    return cursor.error;
}

static const struct schema *const block_schemas[] = {&process_schema, &trim_schema, &batch_schema,
                                                     &incident_schema};

START_TEST(every_field_comes_back)
{
    const struct schema *schema = block_schemas[_i];
    void *original = arena_alloc(&arena, 1, schema->size);
    void *copy = arena_alloc(&arena, 1, schema->size);
    uint64_t counter = 0;
    fill(schema, original, &counter);
    CLEANUP(buffer_deinit) struct buffer first = {0};
    CLEANUP(buffer_deinit) struct buffer second = {0};
    record_encode(schema, original, &first);
    ck_assert_ptr_null(decode(schema, first.data, first.size, copy));
    record_encode(schema, copy, &second);
    ck_assert_uint_gt(first.size, counter);
    ck_assert_uint_eq(first.size, second.size);
    ck_assert_mem_eq(first.data, second.data, first.size);
}
END_TEST

static size_t member_size(const struct field *field)
{
    static const size_t sizes[FIELD_TYPE_COUNT] = {
        [FIELD_STRING] = sizeof(char *),
        [FIELD_BYTES] = sizeof(trace_bytes),
        [FIELD_IDS] = sizeof(trace_ids),
        [FIELD_STRINGS] = sizeof(trace_strings),
        [FIELD_RECORDS] = sizeof(struct any_array),
        [FIELD_COLUMN] = sizeof(struct buffer),
    };
    if (field->type == FIELD_RECORD)
        return field->schema->size;
    return field->width ? field->width * (field->count ? field->count : 1) : sizes[field->type];
}

/* A gap of a word in a struct is a member that someone added and that would not be stored. */
static void assert_covered(const struct schema *schema)
{
    bool *covered = arena_alloc(&arena, schema->size, sizeof(bool));
    for (size_t tag = 1; tag < schema->field_count; tag++) {
        const struct field *field = &schema->fields[tag];
        memset(covered + field->offset, true, member_size(field));
        if (field->schema && strcmp(field->name, "events") != 0)
            assert_covered(field->schema);
    }
    for (size_t offset = 0; offset < schema->size; offset += sizeof(uint64_t)) {
        /* The program's own data must stay out of a trace. */
        bool is_private =
            schema == &incident_schema &&
            offset - offsetof(struct trace_incident, uploads) < sizeof(struct any_array);
        ck_assert_msg(covered[offset] != is_private, "byte %zu of the struct with %s has %s tag",
                      offset, schema->fields[1].name, is_private ? "a" : "no");
    }
}

START_TEST(every_member_has_a_tag)
{
    assert_covered(block_schemas[_i]);
}
END_TEST

START_TEST(tags_keep_their_numbers)
{
    struct trace_process process = {.gtrace_version = "1", .pid = 300, .host = ""};
    CLEANUP(buffer_deinit) struct buffer bytes = {0};
    record_encode(&process_schema, &process, &bytes);
    static const uint8_t expected[] = {3, 2, '1', 0, 4, 0xac, 2, 11, 1, 0};
    ck_assert_uint_eq(bytes.size, sizeof(expected));
    ck_assert_mem_eq(bytes.data, expected, sizeof(expected));
}
END_TEST

START_TEST(unknown_tags_and_enum_values_are_passed_over)
{
    static const uint8_t bytes[] = {120, 5, 121, 2, 9, 9, 2, 99, 4, 7};
    struct trace_incident incident;
    ck_assert_ptr_null(decode(&incident_schema, bytes, sizeof(bytes), &incident));
    ck_assert_uint_eq(incident.kind, 0);
    ck_assert_uint_eq(incident.time_ns, 7);
}
END_TEST

static const struct {
    uint8_t bytes[12];
    size_t size;
    const char *error;
} malformed[] = {
    {{3, 9, 'a'}, 3, "a field runs past its end"},
    {{4, 0x80}, 2, "a number does not end"},
    {{4, 0x80, 0x80, 0x80, 0x80, 0x80, 0x80, 0x80, 0x80, 0x80, 0x80, 1},
     12,
     "a number does not end"},
    {{2, 1}, 2, "a field has the wrong type"},
    {{5, 1, 1}, 3, "a field has the wrong type"},
    {{15, 5, 0xff, 0xff, 0xff, 0xff, 0x0f}, 7, "a list is shorter than stated"},
};

START_TEST(malformed_records_name_their_fault)
{
    struct trace_process process;
    ck_assert_pstr_eq(decode(&process_schema, malformed[_i].bytes, malformed[_i].size, &process),
                      malformed[_i].error);
}
END_TEST

static const char *reread(const struct trace_incident *incident, struct trace_incident *copy)
{
    CLEANUP(buffer_deinit) struct buffer bytes = {0};
    record_encode(&incident_schema, incident, &bytes);
    return decode(&incident_schema, bytes.data, bytes.size, copy);
}

START_TEST(indices_in_an_incident_are_checked)
{
    struct trace_incident incident = {0}, copy;
    struct trace_progress *progress =
        build_pending(&arena, &incident, (struct trace_operation){.graph = 2});
    struct trace_graph *graph = array_push(&arena, &incident.graphs);
    array_push(&arena, &graph->nodes);
    struct trace_node *second = array_push(&arena, &graph->nodes);
    uint32_t *follows = array_push(&arena, &second->after);
    ck_assert_ptr_null(reread(&incident, &copy));
    ck_assert_uint_eq(copy.streams.items[0].pending.items[0].graph, 0);

    *follows = 1;
    ck_assert_pstr_eq(reread(&incident, &copy), "a graph node follows a later one");
    *follows = 0;
    progress->frontier = 2;
    ck_assert_pstr_eq(reread(&incident, &copy), "a frontier is outside its list");
}
END_TEST

START_TEST(events_come_back)
{
    struct trace_dictionary dictionary = {0};
    for (uint32_t kind = 0; kind < TRACE_KIND_COUNT; kind++)
        build_signature(&arena, &dictionary, (struct trace_signature){.kind = kind});
    struct trace_batch batch = {0};
    struct trace_event events[500] = {0};
    for (size_t i = 0; i < COUNT_OF(events); i++) {
        events[i].signature = 1 + i * 7 % TRACE_KIND_COUNT;
        events[i].time_ns = edges[i % COUNT_OF(edges)] / NS_PER_US * NS_PER_US;
        for (size_t v = 0; v < trace_signature(&dictionary, events[i].signature)->value_count; v++)
            events[i].values[v] = edges[(i / 5 + v) % COUNT_OF(edges)];
        build_event(&batch, &dictionary, events[i]);
    }
    struct trace_events walk = trace_events_of(&batch, &dictionary);
    for (size_t i = 0; i < COUNT_OF(events); i++) {
        ck_assert(trace_events_next(&walk));
        ck_assert_ptr_eq(walk.signature, trace_signature(&dictionary, events[i].signature));
        ck_assert_uint_eq(walk.event.time_ns, events[i].time_ns);
        ck_assert_mem_eq(walk.event.values, events[i].values, sizeof(events[i].values));
    }
    ck_assert(!trace_events_next(&walk));
    trace_columns_deinit(&batch.events);
}
END_TEST

START_TEST(unknown_ids_give_empty_entries)
{
    struct trace_dictionary dictionary = {0};
    uint32_t id = build_kernel(&arena, &dictionary, "k");
    ck_assert_str_eq(trace_kernel(&dictionary, id)->name, "k");
    ck_assert_ptr_null(trace_kernel(&dictionary, 0)->name);
    ck_assert_ptr_null(trace_kernel(&dictionary, id + 1)->name);
    ck_assert_uint_eq(trace_site(&dictionary, UINT32_MAX)->python.count, 0);
    ck_assert_str_eq(trace_kind(UINT32_MAX)->name, "unknown");
}
END_TEST

START_TEST(every_kind_has_a_name_and_names_its_values)
{
    for (uint32_t kind = 0; kind < TRACE_KIND_COUNT; kind++) {
        for (uint32_t other = 0; other < kind; other++)
            ck_assert_str_ne(trace_kind(kind)->name, trace_kind(other)->name);
        for (uint32_t i = 0; i < GTRACE_MAX_VALUES; i++)
            ck_assert(!trace_kind(kind)->value_names[i] == (i >= trace_kind(kind)->value_count));
    }
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite =
        SUITE_OF("codec", numbers_come_back, the_checksum_is_crc32, tags_keep_their_numbers,
                 unknown_tags_and_enum_values_are_passed_over, indices_in_an_incident_are_checked,
                 events_come_back, unknown_ids_give_empty_entries,
                 every_kind_has_a_name_and_names_its_values);
    suite_add_loop(suite, every_field_comes_back, COUNT_OF(block_schemas));
    suite_add_loop(suite, every_member_has_a_tag, COUNT_OF(block_schemas));
    suite_add_loop(suite, malformed_records_name_their_fault, COUNT_OF(malformed));
    return suite;
}
