#include "record/cuda/cubin.h"

#include "support/arena.h"
#include "support/file.h"
#include "support/map.h"
#include "symbols/cubin.h"

#include "record/host/locks.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    MAX_KERNELS = 1 << 16,
    STO_CUDA_ENTRY = 0x10,
    EIFMT_SVAL = 4, /* the attribute's value is the size of the data that follows it */
    EIATTR_CBANK_PARAM_SIZE = 0x19,
    MAX_CALL_DEPTH = 64,
    LIBRARY_SIZE = 256 * 1024, /* a larger cubin was not compiled by the running program */
};

/* In rising order: of two kernels with one name, the higher answer stands. */
enum reach {
    CANNOT_ASSERT = 1,
    CALLS_OTHERS,
    ASSERTS,
};

struct loaded_cubin {
    struct cubin_bytes image; /* CUPTI promises these bytes only during its callback */
    uint64_t hash;
    const void *module;
    struct map parameter_bytes; /* plus one, by the hash of a kernel's name */
};

static struct mutex lock = MUTEX_INIT(RANK_LEAF);
static struct map reach_by_name, launchers_by_name;
static struct map loaded, number_by_module;
static struct map home_by_name; /* the code's size above the cubin's number, which is 0 in doubt */

/* Pairs of symbol indices: caller, callee. */
static struct cubin_bytes calls_in(const struct cubin *cubin)
{
    return cubin_section_named(cubin, ".nv.callgraph", "").contents;
}

static void trace_calls(const struct cubin *cubin, uint8_t *reach, size_t count)
{
    struct cubin_bytes calls = calls_in(cubin);
    size_t assert_symbol = cubin_find_symbol(cubin, "__assertfail", &(Elf64_Sym){0});
    memset(reach, assert_symbol && !calls.data ? CALLS_OTHERS : CANNOT_ASSERT, count);
    uint32_t call[2];
    for (size_t i = 0; assert_symbol && cubin_item(calls, i, call, sizeof(call)); i++) {
        if (call[0] < count && reach[call[0]] != ASSERTS)
            reach[call[0]] = call[1] == assert_symbol ? ASSERTS : CALLS_OTHERS;
    }
}

/* The pairs after the section's second heading, {0, -2}, are not calls. */
static bool spread_to_callers(struct cubin_bytes calls, bool *launches, size_t count)
{
    bool spread = false;
    uint32_t call[2];
    for (size_t i = 0; cubin_item(calls, i, call, sizeof(call)); i++) {
        if (call[1] == UINT32_MAX - 1)
            break;
        if (call[0] < count && call[1] < count && launches[call[1]] && !launches[call[0]])
            spread = launches[call[0]] = true;
    }
    return spread;
}

static void find_launchers(const struct cubin *cubin, bool *launches, size_t count)
{
    bool any = false;
    Elf64_Sym symbol;
    for (size_t i = 0; i < count; i++) {
        const char *name = cubin_symbol(cubin, i, &symbol);
        launches[i] = (strncmp(name, "__cuda", 6) == 0 || strncmp(name, "cuda", 4) == 0) &&
                      strstr(name, "LaunchDevice");
        any |= launches[i];
    }
    for (int depth = 0; any && depth < MAX_CALL_DEPTH; depth++)
        any = spread_to_callers(calls_in(cubin), launches, count);
}

/* A library has one template's instance in many cubins, and a compiler gives many kernels one name.
 */
static void remember_home(uint64_t key, const char *name, uint32_t code_size, uint32_t number)
{
    uint64_t before = map_get(&home_by_name, key);
    const struct loaded_cubin *cubin = map_get_pointer(&loaded, number);
    const struct loaded_cubin *other = map_get_pointer(&loaded, (uint32_t)before);
    bool in_doubt = !cubin || (before && !(uint32_t)before);
    if (cubin && other) {
        bool is_instance = strncmp(name, "_Z", 2) == 0 && cubin->image.size > LIBRARY_SIZE &&
                           before >> 32 == (code_size | 1);
        in_doubt = !is_instance && cubin->hash != other->hash;
    }
    map_put(&home_by_name, key, (uint64_t)(code_size | 1) << 32 | (in_doubt ? 0 : number));
}

static void remember(const char *name, uint32_t code_size, uint32_t number, enum reach reach,
                     bool launches)
{
    uint64_t key = hash_bytes(0, name, strlen(name));
    HOLD(&lock);
    if (reach_by_name.count >= MAX_KERNELS) {
        map_deinit(&reach_by_name);
        map_deinit(&home_by_name);
    }
    remember_home(key, name, code_size, number);
    if (map_get(&reach_by_name, key) < reach)
        map_put(&reach_by_name, key, reach);
    if (launches && launchers_by_name.count < MAX_KERNELS)
        map_put(&launchers_by_name, key, 1);
}

/* From a kernel's attributes, which have none for this if it has no parameters. */
static uint32_t read_parameter_bytes(struct cubin_bytes attributes)
{
    struct {
        uint8_t format, name;
        uint16_t value;
    } attribute;
    for (size_t at = 0; at + sizeof(attribute) <= attributes.size; at += sizeof(attribute)) {
        memcpy(&attribute, attributes.data + at, sizeof(attribute));
        if (attribute.format == EIFMT_SVAL)
            at += attribute.value;
        else if (attribute.name == EIATTR_CBANK_PARAM_SIZE)
            return attribute.value;
    }
    return 0;
}

static struct loaded_cubin *describe(struct cubin_bytes image, const struct cubin *cubin)
{
    static const char prefix[] = ".nv.info.";
    struct loaded_cubin *described = calloc(1, sizeof(*described));
    if (!described)
        return NULL;
    *described =
        (struct loaded_cubin){.image = image, .hash = hash_bytes(0, image.data, image.size)};
    struct cubin_section section;
    for (size_t i = 0; cubin_section(cubin, i, &section); i++) {
        if (strncmp(section.name, prefix, strlen(prefix)) == 0)
            map_put(&described->parameter_bytes, hash_text(0, section.name + strlen(prefix)),
                    read_parameter_bytes(section.contents) + 1);
    }
    return described;
}

static void discard(struct loaded_cubin *cubin)
{
    if (cubin)
        map_deinit(&cubin->parameter_bytes);
    free(cubin);
}

static void add_loaded(uint32_t number, struct loaded_cubin *cubin)
{
    HOLD(&lock);
    discard(map_remove(&loaded, number));
    if (!cubin || !map_put_pointer(&loaded, number, cubin))
        discard(cubin);
}

void cubin_loaded(uint32_t number, const void *image, size_t size)
{
    struct cubin_bytes whole = {image, image ? size : 0};
    struct cubin cubin = cubin_open(image, size);
    add_loaded(number, image ? describe(whole, &cubin) : NULL);
    size_t count = cubin.symbols.size / sizeof(Elf64_Sym);
    struct arena arena CLEANUP(arena_deinit) = {0};
    uint8_t *reach = arena_alloc(&arena, count, sizeof(*reach));
    bool *launches = arena_alloc(&arena, count, sizeof(*launches));
    if (!reach || !launches)
        return;
    find_launchers(&cubin, launches, count);
    trace_calls(&cubin, reach, count);
    Elf64_Sym symbol;
    for (size_t i = 0; i < count; i++) {
        const char *name = cubin_symbol(&cubin, i, &symbol);
        if (ELF64_ST_TYPE(symbol.st_info) == STT_FUNC && symbol.st_other & STO_CUDA_ENTRY)
            remember(name, (uint32_t)symbol.st_size, number, reach[i], launches[i]);
    }
}

void cubin_unloaded(uint32_t number)
{
    HOLD(&lock);
    struct loaded_cubin *cubin = map_remove(&loaded, number);
    if (cubin && map_get(&number_by_module, (uintptr_t)cubin->module) == number)
        map_remove(&number_by_module, (uintptr_t)cubin->module);
    discard(cubin);
}

static bool file_holds(int file, const struct loaded_cubin *cubin)
{
    CLEANUP(mapped_file_close) struct mapped_file copy = mapped_file_open(file);
    return copy.is_whole && hash_bytes(0, copy.bytes, copy.size) == cubin->hash;
}

/* The system does the copying, so an image that is no longer mapped causes no crash. */
int cubin_to_file(uint32_t number)
{
    HOLD(&lock);
    const struct loaded_cubin *cubin = map_get_pointer(&loaded, number);
    int file = cubin ? memory_file(cubin->image.data, cubin->image.size) : -1;
    if (file < 0 || file_holds(file, cubin))
        return file;
    close(file);
    return -1;
}

void cubin_set_module(const void *module, uint32_t number)
{
    HOLD(&lock);
    struct loaded_cubin *cubin = map_get_pointer(&loaded, number);
    if (cubin && map_put(&number_by_module, (uintptr_t)module, number))
        cubin->module = module;
}

uint32_t cubin_of_module(const void *module)
{
    HOLD(&lock);
    return (uint32_t)map_get(&number_by_module, (uintptr_t)module);
}

uint32_t cubin_of_name(uint64_t name_hash)
{
    HOLD(&lock);
    return (uint32_t)map_get(&home_by_name, name_hash);
}

bool cubin_parameter_bytes(uint32_t number, uint64_t name_hash, uint32_t *bytes)
{
    HOLD(&lock);
    const struct loaded_cubin *home = map_get_pointer(&loaded, number);
    uint64_t most = home ? map_get(&home->parameter_bytes, name_hash) : 0;
    for (struct map_entry *entry = NULL; !home && (entry = map_next(&loaded, entry));) {
        const struct loaded_cubin *cubin = entry->pointer;
        uint64_t own = map_get(&cubin->parameter_bytes, name_hash);
        most = own > most ? own : most;
    }
    if (most)
        *bytes = (uint32_t)(most - 1);
    return most;
}

enum gtrace_assertion cubin_assertion(uint64_t name_hash)
{
    static const enum gtrace_assertion answers[] = {
        [CANNOT_ASSERT] = GTRACE_ASSERTION_ABSENT,
        [CALLS_OTHERS] = GTRACE_ASSERTION_UNKNOWN,
        [ASSERTS] = GTRACE_ASSERTION_PRESENT,
    };
    HOLD(&lock);
    return answers[map_get(&reach_by_name, name_hash)];
}

bool cubin_launches_kernels(uint64_t name_hash)
{
    HOLD(&lock);
    return map_get(&launchers_by_name, name_hash);
}
