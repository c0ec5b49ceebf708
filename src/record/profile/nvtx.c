/*
 * The entry point that NVTX calls when NVTX_INJECTION64_PATH names libgtrace.so. Each library that
 * uses NVTX has a copy of it, and each copy calls once. NVTX's headers are an optional package, so
 * the little that is needed of its stable interface is declared here.
 */
#include "record/profile/ranges.h"
#include "support/arena.h"
#include "support/map.h"

#include "record/host/locks.h"

#include <errno.h>
#include <string.h>
#include <wchar.h>

enum {
    CALLBACKS_TABLE = 1,
    MODULE_CORE = 1,
    MODULE_DOMAINS = 5,
    MESSAGE_ASCII = 1,
    MESSAGE_WIDE = 2,
    MESSAGE_REGISTERED = 3,
};

struct attributes {
    uint16_t version;
    uint16_t size;
    uint32_t category_color_and_payload_type[5];
    uint64_t payload;
    int32_t message_type;
    const void *message;
};

typedef void (*nvtx_function)(void);

struct callbacks_table {
    size_t size;
    int (*get_module)(int module, nvtx_function ***slots, unsigned *last_slot);
};

/* The handle of a domain or of a registered string is its text, which lives for ever. */
static struct {
    struct mutex lock;
    struct arena texts;
    struct map by_hash;
} handles = {.lock = MUTEX_INIT(RANK_LEAF), .texts = {.limit = 4 * 1024 * 1024}};

static void restore_errno(const int *saved)
{
    errno = *saved;
}

#define KEEP_ERRNO() CLEANUP(restore_errno) const int saved_errno = errno

static void lock_handles(void)
{
    pthread_mutex_lock(&handles.lock.raw);
}

static void unlock_handles(void)
{
    pthread_mutex_unlock(&handles.lock.raw);
}

static const char *create_handle(const char *text)
{
    if (!text)
        return NULL;
    KEEP_ERRNO();
    uint64_t hash = hash_bytes(0, text, strlen(text));
    lock_handles();
    char *handle = map_get_pointer(&handles.by_hash, hash);
    if (!handle || strcmp(handle, text) != 0) {
        handle = arena_strdup(&handles.texts, text);
        if (handle)
            map_put_pointer(&handles.by_hash, hash, handle);
    }
    unlock_handles();
    return handle;
}

/* To UTF-8, whatever the program's locale. */
static const char *narrow(char text[LABEL_SIZE], const wchar_t *wide)
{
    static const uint8_t lead_bits[] = {0x00, 0xc0, 0xe0, 0xf0};
    size_t length = 0;
    for (; wide && *wide && length + 4 < LABEL_SIZE; wide++) {
        uint32_t character = (uint32_t)*wide <= 0x10ffff ? (uint32_t)*wide : 0xfffd;
        int more = (character >= 0x80) + (character >= 0x800) + (character >= 0x10000);
        text[length++] = (char)(lead_bits[more] | character >> 6 * more);
        while (more-- > 0)
            text[length++] = (char)(0x80 | (character >> 6 * more & 0x3f));
    }
    text[length] = '\0';
    return text;
}

static const char *message_of(char text[LABEL_SIZE], const struct attributes *attributes)
{
    if (!attributes || attributes->size < sizeof(*attributes))
        return NULL;
    if (attributes->message_type == MESSAGE_WIDE)
        return narrow(text, attributes->message);
    bool is_text =
        attributes->message_type == MESSAGE_ASCII || attributes->message_type == MESSAGE_REGISTERED;
    return is_text ? attributes->message : NULL;
}

static int push_in(const void *domain, const char *name)
{
    KEEP_ERRNO();
    return ranges_push(domain, name);
}

static int push_attributes_in(const void *domain, const struct attributes *attributes)
{
    char text[LABEL_SIZE];
    return push_in(domain, message_of(text, attributes));
}

static int push_attributes(const struct attributes *attributes)
{
    return push_attributes_in(NULL, attributes);
}

static int push_text(const char *name)
{
    return push_in(NULL, name);
}

static int push_wide(const wchar_t *name)
{
    char text[LABEL_SIZE];
    return push_in(NULL, narrow(text, name));
}

static int pop_in(const void *domain)
{
    KEEP_ERRNO();
    return ranges_pop(domain);
}

static int pop(void)
{
    return pop_in(NULL);
}

static uint64_t begin_text(const char *name)
{
    KEEP_ERRNO();
    return ranges_begin(name);
}

static uint64_t begin_wide(const wchar_t *name)
{
    char text[LABEL_SIZE];
    return begin_text(narrow(text, name));
}

static uint64_t begin_attributes(const struct attributes *attributes)
{
    char text[LABEL_SIZE];
    return begin_text(message_of(text, attributes));
}

static uint64_t begin_attributes_in(const void *domain, const struct attributes *attributes)
{
    (void)domain;
    return begin_attributes(attributes);
}

static void end(uint64_t id)
{
    KEEP_ERRNO();
    ranges_end(id);
}

static void end_in(const void *domain, uint64_t id)
{
    (void)domain;
    end(id);
}

static const char *create_wide_handle(const wchar_t *name)
{
    char text[LABEL_SIZE];
    return create_handle(narrow(text, name));
}

static const char *register_text(const void *domain, const char *text)
{
    (void)domain;
    return create_handle(text);
}

static const char *register_wide(const void *domain, const wchar_t *text)
{
    (void)domain;
    return create_wide_handle(text);
}

static const struct hook {
    int module;
    unsigned slot;
    nvtx_function function;
} hooks[] = {
    {MODULE_CORE, 4, (nvtx_function)begin_attributes},
    {MODULE_CORE, 5, (nvtx_function)begin_text},
    {MODULE_CORE, 6, (nvtx_function)begin_wide},
    {MODULE_CORE, 7, (nvtx_function)end},
    {MODULE_CORE, 8, (nvtx_function)push_attributes},
    {MODULE_CORE, 9, (nvtx_function)push_text},
    {MODULE_CORE, 10, (nvtx_function)push_wide},
    {MODULE_CORE, 11, (nvtx_function)pop},
    {MODULE_DOMAINS, 2, (nvtx_function)begin_attributes_in},
    {MODULE_DOMAINS, 3, (nvtx_function)end_in},
    {MODULE_DOMAINS, 4, (nvtx_function)push_attributes_in},
    {MODULE_DOMAINS, 5, (nvtx_function)pop_in},
    {MODULE_DOMAINS, 10, (nvtx_function)register_text},
    {MODULE_DOMAINS, 11, (nvtx_function)register_wide},
    {MODULE_DOMAINS, 12, (nvtx_function)create_handle},
    {MODULE_DOMAINS, 13, (nvtx_function)create_wide_handle},
};

static void prepare(void)
{
    ranges_prepare();
    pthread_atfork(lock_handles, unlock_handles, unlock_handles);
}

__attribute__((visibility("default"))) int
InitializeInjectionNvtx2(const void *(*get_table)(uint32_t id));

/* Always reports success, since NVTX unloads a library that fails. */
int InitializeInjectionNvtx2(const void *(*get_table)(uint32_t id))
{
    KEEP_ERRNO();
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, prepare);

    const struct callbacks_table *table = get_table(CALLBACKS_TABLE);
    if (!table || table->size < sizeof(*table))
        return 1;
    for (const struct hook *hook = hooks; hook < hooks + COUNT_OF(hooks); hook++) {
        nvtx_function **slots = NULL;
        unsigned last_slot = 0;
        if (table->get_module(hook->module, &slots, &last_slot) && hook->slot <= last_slot &&
            slots[hook->slot])
            *slots[hook->slot] = hook->function;
    }
    return 1;
}
