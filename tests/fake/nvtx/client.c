/*
 * The copy of NVTX that NCCL and XLA each have, with the calls that they make of it. It looks for
 * its tool at the first call. fakenccl.py and fakexla.py drive it. For one thread.
 */
#include "../fake.h"

#include <dlfcn.h>
#include <stdlib.h>

enum {
    MODULE_DOMAINS = 5,
    SLOTS = 16,
};

struct payload {
    uint64_t schema;
    size_t size;
    const void *data;
};

struct attributes {
    uint16_t version, size;
    uint32_t category_and_color[3], payload_type, payload_count;
    const struct payload *payloads;
    int32_t message_type;
    const void *message;
};

struct entry {
    uint64_t flags, type;
    const char *name, *description;
    uint64_t length, offset;
    const void *unused[2];
};

struct schema {
    uint64_t fields_given;
    const char *name;
    uint64_t type, flags;
    const struct entry *entries;
    size_t count, size, alignment;
    uint64_t id;
};

static void *functions[SLOTS], **slots[SLOTS], *extension[SLOTS], *domain;

static int get_module(int module, void ****table, unsigned *last)
{
    *table = slots;
    *last = SLOTS - 1;
    return module == MODULE_DOMAINS;
}

static const void *get_table(uint32_t id)
{
    static const struct {
        size_t size;
        int (*get_module)(int, void ****, unsigned *);
    } table = {sizeof(table), get_module};
    return id == 1 ? &table : NULL;
}

#define AS(function, result, ...) ((result(*)(__VA_ARGS__))(function))

/* False if there is no tool, and then no other call may be made. */
FAKE_EXPORT bool fake_nvtx_open(const char *name, uint16_t payload_version);
bool fake_nvtx_open(const char *name, uint16_t payload_version)
{
    const char *path = getenv("NVTX_INJECTION64_PATH");
    void *tool = path ? dlopen(path, RTLD_LAZY) : NULL;
    if (!tool)
        return false;
    for (size_t i = 0; i < SLOTS; i++)
        slots[i] = &functions[i];
    AS(dlsym(tool, "InitializeInjectionNvtx2"), int, const void *(*)(uint32_t))(get_table);
    struct {
        size_t id, count;
        void **slots;
    } segment = {0, SLOTS, extension};
    struct {
        uint16_t version, size, id, compatibility;
        size_t count;
        void *segments, *unused[2];
    } module = {3, sizeof(module), 2, payload_version, 1, &segment, {0}};
    AS(dlsym(tool, "InitializeInjectionNvtxExtension"), int, void *)(&module);
    domain = AS(functions[12], void *, const char *)(name);
    return true;
}

FAKE_EXPORT const void *fake_nvtx_string(const char *text);
const void *fake_nvtx_string(const char *text)
{
    return AS(functions[10], void *, void *, const char *)(domain, text);
}

/* The id may be 0, for the tool to choose one. */
FAKE_EXPORT uint64_t fake_nvtx_schema(uint64_t id, const struct entry *entries, size_t count);
uint64_t fake_nvtx_schema(uint64_t id, const struct entry *entries, size_t count)
{
    struct schema schema = {id ? 0x174 : 0x76, .type = 1, .entries = entries, .count = count,
                            .id = id};
    return extension[0] ? AS(extension[0], uint64_t, void *, void *)(domain, &schema) : UINT64_MAX;
}

FAKE_EXPORT void fake_nvtx_push(const void *title, uint64_t schema, const void *data, size_t size);
void fake_nvtx_push(const void *title, uint64_t schema, const void *data, size_t size)
{
    struct payload payload = {schema, size, data};
    struct attributes attributes = {3, sizeof(attributes), .message_type = 3, .message = title};
    if (data) {
        attributes.payload_type = 0xdfbd0009;
        attributes.payload_count = 1;
        attributes.payloads = &payload;
    }
    AS(functions[4], int, void *, void *)(domain, &attributes);
}

FAKE_EXPORT void fake_nvtx_pop(uint64_t schema, const void *data, size_t size);
void fake_nvtx_pop(uint64_t schema, const void *data, size_t size)
{
    struct payload payload = {schema, size, data};
    if (!data)
        AS(functions[5], int, void *)(domain);
    else if (extension[4])
        AS(extension[4], int, void *, void *, size_t)(domain, &payload, 1);
}
