/*
 * Changing bytes at random seldom keeps a record's nested lengths right. So most of the time one
 * block is decoded, one of its members is changed, and it is encoded again.
 */
#include "input.h"

#include "support/map.h"
#include "trace/codec.h"

#include <string.h>

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t max_size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed);

enum {
    ARENA_LIMIT = 16 << 20,
    MAX_GROWTH = 16
};

static struct arena arena = {.limit = ARENA_LIMIT};
static uint64_t random_state;

static uint64_t below(uint64_t limit)
{
    random_state = hash_mix(random_state, 1);
    return random_state % limit;
}

static void mutate_number(void *number, size_t width)
{
    uint64_t old = number_load(number, width), power = 1ULL << below(64);
    const uint64_t choices[] = {
        0,     below(4),  below(32),  old + 1,         old - 1,          old + power,
        power, power - 1, UINT64_MAX, 700 + below(22), below(UINT64_MAX)};
    number_store(number, width, choices[below(COUNT_OF(choices))]);
}

/* Gives a changed copy, with a zero byte behind it. */
static uint8_t *mutate_bytes(const void *bytes, size_t *size)
{
    uint8_t *copy = arena_alloc(&arena, *size + MAX_GROWTH + 1, 1);
    if (!copy) {
        *size = 0;
        return NULL;
    }
    if (*size)
        memcpy(copy, bytes, *size);
    *size = LLVMFuzzerMutate(copy, *size, *size + MAX_GROWTH);
    copy[*size] = '\0';
    return copy;
}

static void mutate_string(const char **text)
{
    size_t size = *text ? strlen(*text) : 0;
    *text = below(8) ? (const char *)mutate_bytes(*text, &size) : NULL;
}

/* May drop an item, or add a blank or a repeated one. Gives an item to change, or NULL. */
static void *pick_item(void *list, size_t item_size)
{
    struct any_array old = any_array_load(list);
    char *chosen = old.count ? (char *)old.items + below(old.count) * item_size : NULL;
    uint64_t action = chosen ? below(12) : 0;
    if (action > 2)
        return chosen;
    if (action == 2) {
        memmove(chosen, (char *)old.items + (old.count - 1) * item_size, item_size);
        any_array_store(list, old.items, old.count - 1);
        return NULL;
    }
    void *added = array_push_untyped(&arena, list, item_size);
    return added && action == 1 ? memcpy(added, chosen, item_size) : added;
}

static void mutate_record(const struct schema *schema, void *record);

static void mutate_list(const struct field *field, void *member)
{
    void *item;
    if (field->type == FIELD_IDS && (item = pick_item(member, sizeof(uint32_t))))
        mutate_number(item, sizeof(uint32_t));
    else if (field->type == FIELD_STRINGS && (item = pick_item(member, sizeof(char *))))
        mutate_string(item);
    else if (field->type == FIELD_RECORDS && (item = pick_item(member, field->schema->size)))
        mutate_record(field->schema, item);
}

static void mutate_record(const struct schema *schema, void *record)
{
    const struct field *field = &schema->fields[1 + below(schema->field_count - 1)];
    /* Most of what there is to change lies deeper. */
    for (int tries = 0; tries < 2 && !field->schema; tries++)
        field = &schema->fields[1 + below(schema->field_count - 1)];
    void *member = (char *)record + field->offset;
    struct buffer *column = member;
    trace_bytes *bytes = member;
    if (field->type == FIELD_NUMBER)
        mutate_number(member, field->width);
    else if (field->type == FIELD_NUMBERS)
        mutate_number((char *)member + below(field->count) * field->width, field->width);
    else if (field->type == FIELD_STRING)
        mutate_string(member);
    else if (field->type == FIELD_BYTES)
        bytes->items = mutate_bytes(bytes->items, &bytes->count);
    else if (field->type == FIELD_COLUMN)
        column->data = mutate_bytes(column->data, &column->size);
    else if (field->type == FIELD_RECORD)
        mutate_record(field->schema, member);
    else
        mutate_list(field, member);
}

/* Appends the block with a few changes. False if it does not decode. */
static bool mutate_block(const uint8_t *block, const struct block_header *header,
                         struct buffer *out)
{
    static const struct schema *const schemas[] = {
        [GTRACE_BLOCK_PROCESS] = &process_schema,
        [GTRACE_BLOCK_BATCH] = &batch_schema,
        [GTRACE_BLOCK_INCIDENT] = &incident_schema,
        [GTRACE_BLOCK_TRIM] = &trim_schema,
    };
    const struct schema *schema = header->kind < COUNT_OF(schemas) ? schemas[header->kind] : NULL;
    void *record = schema ? arena_alloc(&arena, 1, schema->size) : NULL;
    if (!record)
        return false;
    struct cursor payload = cursor_over(block + GTRACE_BLOCK_HEADER_SIZE, header->payload_size);
    record_decode(schema, record, &payload, &arena);
    if (payload.error)
        return false;
    for (uint64_t changes = 1 + below(4); changes; changes--)
        mutate_record(schema, record);
    size_t start = out->size;
    buffer_append(out, block, GTRACE_BLOCK_HEADER_SIZE);
    record_encode(schema, record, out);
    block_seal(out->data + start, header->kind,
               (uint32_t)(out->size - start - GTRACE_BLOCK_HEADER_SIZE));
    return true;
}

/* Larger blocks are chosen more often. */
static bool mutate_trace(const uint8_t *data, size_t size, struct buffer *out)
{
    size_t target = below(size);
    struct block_header header;
    for (size_t at = 0, end; input_block_at(data, size, at, &header); at = end) {
        end = at + GTRACE_BLOCK_HEADER_SIZE + header.payload_size;
        if (target >= end)
            continue;
        buffer_append(out, data, at);
        bool mutated = mutate_block(data + at, &header, out);
        buffer_append(out, data + end, size - end);
        return mutated;
    }
    return false;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed)
{
    random_state = seed;
    CLEANUP(buffer_deinit) struct buffer changed = {0};
    bool mutated = size && below(8) && mutate_trace(data, size, &changed);
    arena_deinit(&arena);
    if (!mutated || changed.size > max_size)
        return LLVMFuzzerMutate(data, size, max_size);
    memcpy(data, changed.data, changed.size);
    return changed.size;
}
