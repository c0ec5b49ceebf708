/*
 * The entry points that NVTX calls when NVTX_INJECTION64_PATH names libgtrace.so. Each library that
 * uses NVTX has a copy of it, and each copy calls once. NVTX's headers are an optional package, so
 * the little that is needed of its stable interface is declared here.
 */
#include "record/adapters/nvtx.h"

#include "record/host/libraries.h"
#include "record/host/locks.h"
#include "record/host/own_thread.h"
#include "record/profile/ranges.h"
#include "support/arena.h"
#include "support/map.h"
#include "support/text.h"
#include "symbols/imports.h"

#include <dlfcn.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>

#define TOOL_VARIABLE "NVTX_INJECTION64_PATH"
#define PAYLOAD_EXTENDED 0xdfbd0009U

enum {
    CALLBACKS_TABLE = 1,
    MODULE_CORE = 1,
    MODULE_DOMAINS = 5,
    MESSAGE_ASCII = 1,
    MESSAGE_WIDE = 2,
    MESSAGE_REGISTERED = 3,
    EXTENSION_PAYLOADS = 2,
    OLDEST_PAYLOADS = 0x103,
    NEWEST_PAYLOADS = 0x104,
    SLOT_REGISTER_SCHEMA = 0,
    SLOT_POP_PAYLOAD = 4,
};

struct attributes {
    uint16_t version;
    uint16_t size;
    uint32_t category_and_color[3];
    uint32_t payload_type;
    uint32_t payload_count;
    const struct nvtx_payload *payloads; /* if the type is PAYLOAD_EXTENDED */
    int32_t message_type;
    const void *message;
};

typedef void (*nvtx_function)(void);

struct callbacks_table {
    size_t size;
    int (*get_module)(int module, nvtx_function ***slots, unsigned *last_slot);
};

struct extension_module {
    uint16_t version;
    uint16_t size;
    uint16_t id;
    uint16_t compatibility;
    size_t segment_count;
    struct {
        size_t id;
        size_t slot_count;
        nvtx_function *slots;
    } * segments;
};

/*
 * The handle of a domain or of a registered string is its text, which lives for ever. That of a
 * listener's domain is the listener's own copy of the name.
 */
static struct {
    struct mutex lock;
    struct arena texts;
    struct map by_hash;
} handles = {.lock = MUTEX_INIT(RANK_LEAF), .texts = {.limit = 64 << 20}};

/* Only if the user named gtrace as the tool. */
static bool follows_ranges;
static const struct nvtx_payload no_payload;

static const struct nvtx_listener *listener_of(const void *domain)
{
    for (const struct nvtx_listener *const *listener = nvtx_listeners; *listener; listener++) {
        if ((*listener)->domain == domain)
            return *listener;
    }
    return NULL;
}

static void lock_handles(void)
{
    pthread_mutex_lock(&handles.lock.raw);
}

static void unlock_handles(void)
{
    pthread_mutex_unlock(&handles.lock.raw);
}

static const char *create_handle(const char *text, size_t length)
{
    KEEP_ERRNO();
    uint64_t hash = hash_bytes(0, text, length);
    lock_handles();
    char *handle = map_get_pointer(&handles.by_hash, hash);
    if (!handle || strncmp(handle, text, length) != 0 || handle[length]) {
        handle = arena_alloc(&handles.texts, length + 1, 1);
        if (handle)
            map_put_pointer(&handles.by_hash, hash, memcpy(handle, text, length));
    }
    unlock_handles();
    return handle;
}

static const char *create_domain(const char *name)
{
    for (const struct nvtx_listener *const *listener = nvtx_listeners; name && *listener;
         listener++) {
        if (strcmp((*listener)->domain, name) == 0)
            return (*listener)->domain;
    }
    return name && follows_ranges ? create_handle(name, strlen(name)) : NULL;
}

/* To UTF-8, whatever the program's locale. */
static const char *narrow(char text[LABEL_SIZE], const wchar_t *wide)
{
    size_t length = 0;
    for (; wide && *wide && length + MAX_CHARACTER_BYTES < LABEL_SIZE; wide++)
        length += text_encode_character(text + length,
                                        (uint32_t)*wide <= 0x10ffff ? (uint32_t)*wide : 0xfffd);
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
    return follows_ranges ? ranges_push(domain, name) : 0;
}

static void tell_listener(const struct nvtx_listener *listener, const struct attributes *attributes)
{
    KEEP_ERRNO();
    bool is_whole = attributes && attributes->size >= sizeof(*attributes);
    bool has_title =
        is_whole && attributes->message_type == MESSAGE_REGISTERED && attributes->message;
    bool has_payload = is_whole && attributes->payload_type == PAYLOAD_EXTENDED &&
                       attributes->payload_count && attributes->payloads;
    listener->push(has_title ? attributes->message : "",
                   has_payload ? attributes->payloads : &no_payload);
}

static int push_attributes_in(const void *domain, const struct attributes *attributes)
{
    const struct nvtx_listener *listener = listener_of(domain);
    if (listener)
        tell_listener(listener, attributes);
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

static int pop_payloads(const void *domain, const struct nvtx_payload *payloads, size_t count)
{
    KEEP_ERRNO();
    const struct nvtx_listener *listener = listener_of(domain);
    if (listener)
        listener->pop(count && payloads ? payloads : &no_payload);
    return follows_ranges ? ranges_pop(domain) : 0;
}

static int pop_in(const void *domain)
{
    return pop_payloads(domain, NULL, 0);
}

static int pop(void)
{
    return pop_in(NULL);
}

static uint64_t begin_text(const char *name)
{
    KEEP_ERRNO();
    return follows_ranges ? ranges_begin(name) : 0;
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

static const char *create_wide_domain(const wchar_t *name)
{
    char text[LABEL_SIZE];
    return create_domain(narrow(text, name));
}

static const char *register_text(const void *domain, const char *text)
{
    const struct nvtx_listener *listener = listener_of(domain);
    if (!text || (!listener && !follows_ranges))
        return NULL;
    if (!listener)
        return create_handle(text, strnlen(text, LABEL_SIZE));
    return create_handle(text, listener->useful_length
                                   ? listener->useful_length(text, follows_ranges)
                                   : strlen(text));
}

static const char *register_wide(const void *domain, const wchar_t *wide)
{
    char text[LABEL_SIZE];
    return register_text(domain, narrow(text, wide));
}

static uint64_t register_schema(const void *domain, const void *attributes)
{
    return listener_of(domain) ? nvtx_schema_register(attributes) : 0;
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
    {MODULE_DOMAINS, 12, (nvtx_function)create_domain},
    {MODULE_DOMAINS, 13, (nvtx_function)create_wide_domain},
};

static void prepare(void)
{
    follows_ranges = getenv(TOOL_VARIABLE) != NULL;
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

__attribute__((visibility("default"))) int
InitializeInjectionNvtxExtension(struct extension_module *module);

int InitializeInjectionNvtxExtension(struct extension_module *module)
{
    if (module->size < sizeof(*module) || module->id != EXTENSION_PAYLOADS ||
        module->compatibility < OLDEST_PAYLOADS || module->compatibility > NEWEST_PAYLOADS ||
        !module->segment_count || module->segments->slot_count <= SLOT_POP_PAYLOAD)
        return 1;
    module->segments->slots[SLOT_REGISTER_SCHEMA] = (nvtx_function)register_schema;
    module->segments->slots[SLOT_POP_PAYLOAD] = (nvtx_function)pop_payloads;
    return 1;
}

static char *_Atomic own_path;

/* Setting the variable would reach every library and child, and race with other threads. */
static char *answer_getenv(const char *name)
{
    char *value = getenv(name);
    return value || strcmp(name, TOOL_VARIABLE) != 0 ? value : own_path;
}

static bool may_invite(void)
{
    return own_path && !getenv(TOOL_VARIABLE);
}

static void invite(const struct dl_phdr_info *module, void *unused)
{
    (void)unused;
    import_replace_in(module, "getenv", answer_getenv);
}

void nvtx_invite_running(const struct nvtx_listener *listener, const struct dl_phdr_info *module)
{
    if (library_is_named(module->dlpi_name, listener->libraries) && may_invite())
        invite(module, NULL);
}

void nvtx_invite_loaded(const struct nvtx_listener *listener)
{
    Dl_info own;
    if (dladdr((void *)&own_path, &own))
        own_path = (char *)own.dli_fname;
    if (may_invite())
        libraries_visit(listener->libraries, invite, NULL);
}
