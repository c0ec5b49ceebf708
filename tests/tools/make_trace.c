/*
 * make_trace OUTPUT < DESCRIPTION: builds a trace from JSON, for tests.
 *
 *     [{"process": {"pid": 7, "command": ["python"]}},
 *      {"batch": {"definitions": {"kernels": [{"name": "k"}],
 *                                 "signatures": [{"kind": "launch", "kernel": 1}]},
 *                 "events": [{"signature": 1, "time_ns": 5000, "values": [1]}],
 *                 "status": {"ended": true}}},
 *      {"incident": {"kind": 1, "error": 700}}]
 *
 * Keys are the members of the structs in trace/model.h and trace/batch.h; "trim" is a block too.
 * A number may be a string: "0xffff...", or the name of a kind of event. Bytes are hexadecimal.
 * A string may be {"hex": "ff"}, for what JSON cannot hold. The first batch starts a segment.
 * segment, defined_before and value_count are filled in.
 */
#include "../unit/support/image.h"

#include "trace/lookup.h"
#include "trace/schema.h"

#include <error.h>
#include <jansson.h>
#include <stdlib.h>
#include <string.h>

static struct arena arena;
static struct image image;
static uint64_t segment;
static struct trace_table_sizes defined;
static struct trace_dictionary dictionary; /* the segment's signatures only */

static _Noreturn void reject(const char *problem, const char *name)
{
    error(0, 0, "%s: %s", problem, name);
    exit(EXIT_FAILURE);
}

static uint64_t parse_number(const json_t *json, const char *name)
{
    if (json_is_integer(json) || json_is_boolean(json))
        return json_is_true(json) ? 1 : (uint64_t)json_integer_value(json);
    const char *text = json_string_value(json);
    if (!text)
        reject("not a number", name);
    for (uint32_t kind = 0; kind < TRACE_KIND_COUNT; kind++) {
        if (strcmp(trace_kind(kind)->name, text) == 0)
            return kind;
    }
    char *end;
    uint64_t number = strtoull(text, &end, 0);
    if (end == text || *end)
        reject("neither a number nor a kind", text);
    return number;
}

/* A zero byte follows the bytes. */
static trace_bytes parse_hex(const json_t *json, const char *name)
{
    const char *text = json_string_value(json);
    if (!text || strlen(text) % 2 || text[strspn(text, "0123456789abcdefABCDEF")])
        reject("not hexadecimal", name);
    trace_bytes bytes = {.count = strlen(text) / 2};
    bytes.items = arena_alloc(&arena, bytes.count + 1, 1);
    for (size_t i = 0; i < bytes.count; i++)
        bytes.items[i] = (uint8_t)strtoul((char[]){text[2 * i], text[2 * i + 1], '\0'}, NULL, 16);
    return bytes;
}

static const char *parse_string(const json_t *json, const char *name)
{
    if (json_is_string(json))
        return json_string_value(json);
    return (const char *)parse_hex(json_object_get(json, "hex"), name).items;
}

static void parse_record(const struct schema *schema, json_t *json, void *record);

static void parse_numbers(const json_t *json, const struct field *field, char *numbers)
{
    if (!json_is_array(json) || json_array_size(json) > field->count)
        reject("not a list that fits", field->name);
    for (size_t i = 0; i < json_array_size(json); i++)
        number_store(numbers + i * field->width, field->width,
                     parse_number(json_array_get(json, i), field->name));
}

static void parse_list(const json_t *json, const struct field *field, void *member)
{
    if (!json_is_array(json))
        reject("not a list", field->name);
    size_t size = field->type == FIELD_IDS       ? sizeof(uint32_t)
                  : field->type == FIELD_STRINGS ? sizeof(char *)
                                                 : field->schema->size;
    for (size_t i = 0; i < json_array_size(json); i++) {
        json_t *value = json_array_get(json, i);
        void *item = array_push_untyped(&arena, member, size);
        if (field->type == FIELD_IDS)
            number_store(item, size, parse_number(value, field->name));
        else if (field->type == FIELD_STRINGS)
            *(const char **)item = parse_string(value, field->name);
        else
            parse_record(field->schema, value, item);
    }
}

static void parse_field(json_t *json, const struct field *field, void *member)
{
    if (field->type == FIELD_NUMBER)
        number_store(member, field->width, parse_number(json, field->name));
    else if (field->type == FIELD_NUMBERS)
        parse_numbers(json, field, member);
    else if (field->type == FIELD_STRING)
        *(const char **)member = parse_string(json, field->name);
    else if (field->type == FIELD_BYTES)
        *(trace_bytes *)member = parse_hex(json, field->name);
    else if (field->type == FIELD_RECORD)
        parse_record(field->schema, json, member);
    else
        parse_list(json, field, member);
}

static const struct field *find_field(const struct schema *schema, const char *name)
{
    for (size_t tag = 0; tag < schema->field_count; tag++) {
        const struct field *field = &schema->fields[tag];
        if (field->name && field->type != FIELD_COLUMN && strcmp(field->name, name) == 0)
            return field;
    }
    reject("no such member", name);
}

static void parse_record(const struct schema *schema, json_t *json, void *record)
{
    if (!json_is_object(json))
        reject("not an object with members such as", schema->fields[1].name);
    for (void *at = json_object_iter(json); at; at = json_object_iter_next(json, at)) {
        const struct field *field = find_field(schema, json_object_iter_key(at));
        if (!json_is_null(json_object_iter_value(at)))
            parse_field(json_object_iter_value(at), field, (char *)record + field->offset);
    }
}

static void count_values(struct trace_dictionary *definitions)
{
    array_for_each(signature, &definitions->signatures) {
        if (!signature->value_count)
            signature->value_count = trace_kind(signature->kind)->value_count;
    }
}

static void add_events(struct trace_batch *batch, const json_t *events)
{
    static const struct field fields[] = {
        [1] = {"time_ns", FIELD_NUMBER, offsetof(struct trace_event, time_ns), .width = 8},
        [2] = {"signature", FIELD_NUMBER, offsetof(struct trace_event, signature), .width = 4},
        [3] = {"values", FIELD_NUMBERS, offsetof(struct trace_event, values), .width = 8,
               .count = GTRACE_MAX_VALUES},
    };
    static const struct schema schema = {sizeof(struct trace_event), fields, COUNT_OF(fields),
                                         NULL};
    for (size_t i = 0; i < json_array_size(events); i++) {
        struct trace_event event = {0};
        parse_record(&schema, json_array_get(events, i), &event);
        trace_columns_add(&batch->events, trace_signature(&dictionary, event.signature), &event);
    }
}

static void place_in_segment(struct trace_batch *batch)
{
    batch->starts_segment |= !segment;
    if (batch->starts_segment) {
        segment = batch->segment ? batch->segment : segment + 1;
        defined = (struct trace_table_sizes){0};
        dictionary.signatures.count = 0;
    }
    batch->segment = segment;
    batch->defined_before = defined;
    defined.modules += batch->definitions.modules.count;
    defined.frames += batch->definitions.frames.count;
    defined.sites += batch->definitions.sites.count;
    defined.kernels += batch->definitions.kernels.count;
    defined.threads += batch->definitions.threads.count;
    defined.streams += batch->definitions.streams.count;
    defined.signatures += batch->definitions.signatures.count;
    array_for_each(signature, &batch->definitions.signatures)
        (void)array_append(&arena, &dictionary.signatures, *signature);
}

static void add_batch(json_t *json)
{
    json_auto_t *events = json_incref(json_object_get(json, "events"));
    json_object_del(json, "events");
    struct trace_batch batch = {0};
    parse_record(&batch_schema, json, &batch);
    count_values(&batch.definitions);
    place_in_segment(&batch);
    add_events(&batch, events);
    image_add_batch(&image, &batch);
    trace_columns_deinit(&batch.events);
}

static void add_process(json_t *json)
{
    struct trace_process process = {0};
    parse_record(&process_schema, json, &process);
    image_add_process(&image, &process);
}

static void add_trim(json_t *json)
{
    struct trace_trim trim = {0};
    parse_record(&trim_schema, json, &trim);
    image_add_trim(&image, &trim);
}

static void add_incident(json_t *json)
{
    struct trace_incident incident = {0};
    parse_record(&incident_schema, json, &incident);
    count_values(&incident.dictionary);
    image_add_incident(&image, &incident);
}

static void add_block(const json_t *json)
{
    static const struct {
        const char *name;
        void (*add)(json_t *json);
    } sorts[] = {
        {"process", add_process},
        {"trim", add_trim},
        {"batch", add_batch},
        {"incident", add_incident},
    };
    for (size_t i = 0; i < COUNT_OF(sorts) && json_object_size(json) == 1; i++) {
        json_t *block = json_object_get(json, sorts[i].name);
        if (block) {
            sorts[i].add(block);
            return;
        }
    }
    reject("a block has one key", "process, trim, batch or incident");
}

int main(int argc, char **argv)
{
    if (argc != 2)
        reject("usage", "make_trace OUTPUT < DESCRIPTION");
    json_error_t problem;
    json_auto_t *blocks = json_loadf(stdin, 0, &problem);
    if (!json_array_size(blocks))
        reject("not a JSON list of blocks", problem.text);
    for (size_t i = 0; i < json_array_size(blocks); i++)
        add_block(json_array_get(blocks, i));
    image_save(&image, argv[1]);
    return EXIT_SUCCESS;
}
