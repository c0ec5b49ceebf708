#include "record/adapters/nvtx_payload.h"

#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

enum {
    HAS_ENTRIES = 1 << 4 | 1 << 5,
    HAS_ID = 1 << 8,
    TYPE_INT = 5,
    TYPE_INT32 = 15,
    TYPE_UINT64 = 18,
    TYPE_SIZE = 22,
    TYPE_REGISTERED_STRING = 80,
    MAX_SCHEMAS = 64,
    MAX_FIELDS = 8,
};

#define FIRST_DYNAMIC_ID (1ULL << 32)

struct schema_entry {
    uint64_t flags;
    uint64_t type;
    const char *name;
    const char *description;
    uint64_t length;
    uint64_t offset;
    const void *unused[2];
};

struct schema_attributes {
    uint64_t fields_given;
    const char *name;
    uint64_t type;
    uint64_t flags;
    const struct schema_entry *entries;
    size_t entry_count;
    size_t size;
    size_t alignment;
    uint64_t id;
};

struct payload_field {
    char name[32];
    uint64_t type;
    uint64_t offset;
};

static struct payload_schema {
    _Atomic uint64_t id; /* set last */
    size_t count;
    struct payload_field fields[MAX_FIELDS];
} schemas[MAX_SCHEMAS];

static atomic_size_t schema_count;

uint64_t nvtx_schema_register(const void *attributes)
{
    const struct schema_attributes *given = attributes;
    if (!given || (given->fields_given & HAS_ENTRIES) != HAS_ENTRIES)
        return 0;
    size_t index = schema_count++;
    uint64_t id = given->fields_given & HAS_ID ? given->id : FIRST_DYNAMIC_ID + index;
    if (index >= MAX_SCHEMAS)
        return id;
    struct payload_schema *schema = &schemas[index];
    for (size_t i = 0; i < given->entry_count && schema->count < MAX_FIELDS; i++) {
        const struct schema_entry *entry = &given->entries[i];
        /* Flags make it an array or a pointer, and a later offset of 0 is left to be worked out. */
        if (!entry->name || entry->flags || (i && !entry->offset))
            continue;
        struct payload_field *field = &schema->fields[schema->count++];
        *field = (struct payload_field){.type = entry->type, .offset = entry->offset};
        snprintf(field->name, sizeof(field->name), "%s", entry->name);
    }
    schema->id = id;
    return id;
}

static const struct payload_field *find_field(const struct nvtx_payload *payload, const char *name)
{
    size_t count = payload->data && payload->schema ? schema_count : 0;
    for (size_t i = count < MAX_SCHEMAS ? count : MAX_SCHEMAS; i-- > 0;) {
        if (schemas[i].id != payload->schema)
            continue;
        for (size_t j = 0; j < schemas[i].count; j++) {
            if (strcmp(schemas[i].fields[j].name, name) == 0)
                return &schemas[i].fields[j];
        }
        break;
    }
    return NULL;
}

static bool read_field(const struct nvtx_payload *payload, const struct payload_field *field,
                       void *value, size_t size)
{
    if (field->offset > payload->size || size > payload->size - field->offset)
        return false;
    memcpy(value, (const char *)payload->data + field->offset, size);
    return true;
}

bool nvtx_payload_number(const struct nvtx_payload *payload, const char *name, uint64_t *value)
{
    const struct payload_field *field = find_field(payload, name);
    if (!field)
        return false;
    if (field->type == TYPE_UINT64 || field->type == TYPE_SIZE)
        return read_field(payload, field, value, sizeof(*value));
    int32_t narrow;
    if ((field->type != TYPE_INT && field->type != TYPE_INT32) ||
        !read_field(payload, field, &narrow, sizeof(narrow)))
        return false;
    *value = (uint64_t)(int64_t)narrow;
    return true;
}

const char *nvtx_payload_text(const struct nvtx_payload *payload, const char *name)
{
    const struct payload_field *field = find_field(payload, name);
    const char *handle;
    if (!field || field->type != TYPE_REGISTERED_STRING ||
        !read_field(payload, field, (void *)&handle, sizeof(handle)))
        return NULL;
    return handle ? handle : "";
}
