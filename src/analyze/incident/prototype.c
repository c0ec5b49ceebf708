/* A reader for the common part of the Itanium C++ ABI's type grammar. */
#include "analyze/incident/prototype.h"

#include "analyze/common/names.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_DEPTH = 32,
    MAX_IDENTIFIER = 100000,
    MAX_REMEMBERED = 128,
};

struct type_list {
    struct type items[MAX_REMEMBERED];
    size_t count; /* may be more than fit */
};

struct parser {
    const char *cursor;
    bool failed;
    int depth;
    struct type_list substitutions;      /* what S_, S0_... stand for */
    struct type_list template_arguments; /* what T_, T0_... stand for */
};

static const struct type unknown;

static struct type read_type(struct parser *parser);

static bool accept(struct parser *parser, const char *text)
{
    if (parser->failed || !name_starts_with(parser->cursor, text))
        return false;
    parser->cursor += strlen(text);
    return true;
}

static struct type fail(struct parser *parser)
{
    parser->failed = true;
    return unknown;
}

static struct type remember(struct type_list *list, struct type type)
{
    if (list->count < MAX_REMEMBERED)
        list->items[list->count] = type;
    list->count++;
    return type;
}

/* Reads "_", "0_", "1_"... and gives that entry of the list. */
static struct type read_reference(struct parser *parser, const struct type_list *list, int base)
{
    size_t number = 0;
    if (*parser->cursor != '_') {
        char *end;
        number = (strtoul(parser->cursor, &end, base) & 0xffff) + 1;
        parser->cursor = end;
    }
    if (!accept(parser, "_") || number >= list->count)
        return fail(parser);
    return number < MAX_REMEMBERED ? list->items[number] : unknown;
}

static struct type type_named(const char *name, size_t length)
{
    static const struct {
        const char *name;
        uint32_t alignment;
        enum gtrace_element element;
    } types[] = {
        {"float4", 16, GTRACE_ELEMENT_FLOAT32},    {"int4", 16, GTRACE_ELEMENT_INT32},
        {"uint4", 16, GTRACE_ELEMENT_UNKNOWN}, /* mostly a wide load of anything */
        {"double2", 16, GTRACE_ELEMENT_FLOAT64},   {"longlong2", 16, GTRACE_ELEMENT_INT64},
        {"ulonglong2", 16, GTRACE_ELEMENT_UINT64}, {"float2", 8, GTRACE_ELEMENT_FLOAT32},
        {"int2", 8, GTRACE_ELEMENT_INT32},         {"uint2", 8, GTRACE_ELEMENT_UINT32},
        {"__half2", 4, GTRACE_ELEMENT_FLOAT16},    {"__nv_bfloat162", 4, GTRACE_ELEMENT_BFLOAT16},
        {"uchar4", 4, GTRACE_ELEMENT_UINT8},       {"char4", 4, GTRACE_ELEMENT_INT8},
        {"__half", 2, GTRACE_ELEMENT_FLOAT16},     {"__nv_bfloat16", 2, GTRACE_ELEMENT_BFLOAT16},
        {"Half", 0, GTRACE_ELEMENT_FLOAT16},       {"BFloat16", 0, GTRACE_ELEMENT_BFLOAT16},
    };
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        if (strlen(types[i].name) == length && memcmp(types[i].name, name, length) == 0)
            return (struct type){TYPE_UNKNOWN, types[i].alignment, types[i].element};
    }
    return unknown;
}

static struct type read_identifier(struct parser *parser)
{
    accept(parser, "L");
    size_t length = 0;
    while (isdigit((unsigned char)*parser->cursor) && length < MAX_IDENTIFIER)
        length = length * 10 + (size_t)(*parser->cursor++ - '0');
    if (!length || strnlen(parser->cursor, length) < length)
        return fail(parser);
    struct type type = type_named(parser->cursor, length);
    parser->cursor += length;
    return type;
}

/* Reads up to and including the closing E. The list may be NULL. */
static void read_template_arguments(struct parser *parser, struct type_list *list)
{
    if (list)
        list->count = 0;
    while (!parser->failed && !accept(parser, "E")) {
        bool literal = accept(parser, "L");
        struct type type = read_type(parser);
        if (literal) {
            parser->cursor += strspn(parser->cursor, "n0123456789");
            if (!accept(parser, "E"))
                fail(parser);
        }
        if (list)
            remember(list, type);
    }
}

/*
 * Reads a name, and remembers each of its prefixes but not the whole. Template arguments go to the
 * list, which is left empty unless the name ends with some.
 */
static struct type read_name(struct parser *parser, struct type_list *list)
{
    bool nested = accept(parser, "N");
    bool remembered = !accept(parser, "St") && accept(parser, "S");
    struct type type =
        remembered ? read_reference(parser, &parser->substitutions, 36) : read_identifier(parser);
    while (!parser->failed && (nested ? !accept(parser, "E") : *parser->cursor == 'I')) {
        if (!remembered)
            remember(&parser->substitutions, type);
        remembered = false;
        type = unknown;
        if (accept(parser, "I")) {
            read_template_arguments(parser, list);
        } else {
            type.element = read_identifier(parser).element;
            if (list)
                list->count = 0;
        }
    }
    return type;
}

static bool read_number_type(struct parser *parser, struct type *type)
{
    static const struct {
        const char *letters;
        uint32_t size;
        enum gtrace_element element;
    } numbers[] = {
        {"v", 0, GTRACE_ELEMENT_UNKNOWN},     {"c", 1, GTRACE_ELEMENT_UNKNOWN},
        {"a", 1, GTRACE_ELEMENT_INT8},        {"bh", 1, GTRACE_ELEMENT_UINT8},
        {"s", 2, GTRACE_ELEMENT_INT16},       {"t", 2, GTRACE_ELEMENT_UINT16},
        {"iw", 4, GTRACE_ELEMENT_INT32},      {"j", 4, GTRACE_ELEMENT_UINT32},
        {"lx", 8, GTRACE_ELEMENT_INT64},      {"my", 8, GTRACE_ELEMENT_UINT64},
        {"f", 4, GTRACE_ELEMENT_FLOAT32},     {"d", 8, GTRACE_ELEMENT_FLOAT64},
        {"noeg", 16, GTRACE_ELEMENT_UNKNOWN},
    };
    for (size_t i = 0; *parser->cursor && i < COUNT_OF(numbers); i++) {
        if (strchr(numbers[i].letters, *parser->cursor)) {
            parser->cursor++;
            *type = (struct type){TYPE_NUMBER, numbers[i].size, numbers[i].element};
            return true;
        }
    }
    return false;
}

static struct type read_substitution(struct parser *parser)
{
    const char *start = parser->cursor++;
    struct type type = read_reference(parser, &parser->substitutions, 36);
    if (*parser->cursor != 'I')
        return type;
    parser->cursor = start;
    return remember(&parser->substitutions, read_name(parser, NULL));
}

/* A type that the ABI numbers for later substitution. */
static struct type read_compound_type(struct parser *parser)
{
    if (accept(parser, "P") || accept(parser, "R")) {
        struct type target = read_type(parser);
        if (target.class == TYPE_POINTER)
            return (struct type){TYPE_POINTER, 8, GTRACE_ELEMENT_UINT64};
        return (struct type){TYPE_POINTER, target.alignment, target.element};
    }
    size_t qualifiers = strspn(parser->cursor, "rVK");
    if (qualifiers) {
        parser->cursor += qualifiers;
        return read_type(parser);
    }
    if (accept(parser, "T"))
        return read_reference(parser, &parser->template_arguments, 10);
    if (accept(parser, "A")) {
        parser->cursor += strspn(parser->cursor, "0123456789");
        return accept(parser, "_") ? (struct type){.alignment = read_type(parser).alignment}
                                   : fail(parser);
    }
    return read_name(parser, NULL);
}

static struct type read_type(struct parser *parser)
{
    struct type type;
    if (parser->failed || parser->depth >= MAX_DEPTH)
        return fail(parser);
    if (read_number_type(parser, &type))
        return type;
    parser->depth++;
    if (parser->cursor[0] == 'S' && parser->cursor[1] != 't')
        type = read_substitution(parser);
    else
        type = remember(&parser->substitutions, read_compound_type(parser));
    parser->depth--;
    return type;
}

void prototype_read(struct prototype *prototype, const struct trace_kernel *kernel)
{
    *prototype = (struct prototype){0};
    struct parser parser = {.cursor = kernel->name};
    if (!accept(&parser, "_Z"))
        return;
    read_name(&parser, &parser.template_arguments);
    if (parser.template_arguments.count)
        read_type(&parser); /* only a template's name has its return type */
    for (size_t i = 0; i < kernel->parameters.count && i < PROTOTYPE_LENGTH; i++) {
        struct type type = read_type(&parser);
        if (parser.failed)
            return;
        if (type.class == TYPE_POINTER && kernel->parameters.items[i].size != sizeof(uint64_t)) {
            *prototype = (struct prototype){0}; /* out of step with the driver's list */
            return;
        }
        prototype->parameters[i] = type;
    }
}
