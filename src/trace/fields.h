/* For writing a schema's table of fields, after schema.h. */
#ifndef GTRACE_TRACE_FIELDS_H
#define GTRACE_TRACE_FIELDS_H

/* OWNER is the struct that is being described. */
#define MEMBER(member) (((OWNER *)0)->member)
#define FIELD(member, ...)                                                                         \
    {                                                                                              \
        .name = #member, .offset = offsetof(OWNER, member), __VA_ARGS__                            \
    }
#define NUMBER(member) FIELD(member, .type = FIELD_NUMBER, .width = sizeof(MEMBER(member)))
#define ENUM(member, highest)                                                                      \
    FIELD(member, .type = FIELD_NUMBER, .width = sizeof(MEMBER(member)), .last = (highest))
#define NUMBERS(member)                                                                            \
    FIELD(member, .type = FIELD_NUMBERS, .width = sizeof(MEMBER(member)[0]),                       \
          .count = COUNT_OF(MEMBER(member)))
#define STRING(member) FIELD(member, .type = FIELD_STRING)
#define BYTES(member) FIELD(member, .type = FIELD_BYTES)
#define IDS(member) FIELD(member, .type = FIELD_IDS)
#define STRINGS(member) FIELD(member, .type = FIELD_STRINGS)
#define COLUMN(member) FIELD(member, .type = FIELD_COLUMN)
#define RECORD(member, of) FIELD(member, .type = FIELD_RECORD, .schema = &of##_schema)
#define RECORDS(member, of) FIELD(member, .type = FIELD_RECORDS, .schema = &of##_schema)
#define SCHEMA(fields, finish)                                                                     \
    {                                                                                              \
        sizeof(OWNER), (fields), COUNT_OF(fields), (finish)                                        \
    }
#define HEAD_SCHEMA(fields, last_tag)                                                              \
    {                                                                                              \
        sizeof(OWNER), (fields), (last_tag) + 1, NULL                                              \
    }

#endif
