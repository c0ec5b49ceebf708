/* Describes the structs of the model, so that one encoder and one decoder serve them all. */
#ifndef GTRACE_TRACE_SCHEMA_H
#define GTRACE_TRACE_SCHEMA_H

#include "trace/batch.h"

enum field_type {
    FIELD_UNUSED,
    FIELD_NUMBER,  /* bool, uint32_t or uint64_t */
    FIELD_NUMBERS, /* a C array of numbers */
    FIELD_STRING,
    FIELD_BYTES,   /* trace_bytes */
    FIELD_IDS,     /* trace_ids */
    FIELD_STRINGS, /* trace_strings */
    FIELD_COLUMN,  /* struct buffer */
    FIELD_RECORD,
    FIELD_RECORDS, /* an ARRAY() of records */
    FIELD_TYPE_COUNT,
};

struct field {
    const char *name;
    enum field_type type;
    size_t offset;
    size_t width;                /* of a number, in memory */
    size_t count;                /* of NUMBERS */
    uint64_t last;               /* of an enum: a higher number, from a newer writer, reads as 0 */
    const struct schema *schema; /* of RECORD and RECORDS */
};

/* No schema leads back to itself, so the schemas bound the depth of a record. */
struct schema {
    size_t size;
    const struct field *fields; /* indexed by tag */
    size_t field_count;
    /* Optional. Completes a decoded record, and gives what is wrong with it, or NULL. */
    const char *(*finish)(void *record);
};

extern const struct schema mapping_schema, origin_schema, upload_schema;
extern const struct schema process_schema, trim_schema, batch_schema, incident_schema,
    postmortem_schema;

/* Only the leading fields, which need no memory: a batch's segment and status, and an incident's
 * kind and times. */
extern const struct schema batch_head_schema, incident_head_schema;

/* The layout that every ARRAY() has. */
struct any_array {
    void *items;
    size_t count;
    size_t capacity;
};

struct any_array any_array_load(const void *array);
void any_array_store(void *array, void *items, size_t count);

uint64_t number_load(const void *number, size_t width);
void number_store(void *number, size_t width, uint64_t value);

#endif
