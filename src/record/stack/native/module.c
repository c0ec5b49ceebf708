#include "record/stack/native/module.h"

#include "record/stack/native/loader.h"
#include "support/buffer.h"
#include "support/map.h"

#include "record/host/adapter.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct module_list {
    struct map by_identity;
    struct buffer by_address; /* of pointers to modules, sorted */
    unsigned long long loads;
    unsigned long long unloads;
    uint64_t loader_state;
    bool is_listed;
};

static struct module_list loaded;
static struct module generated_code = {.path = "[generated code]"};

static void module_free(struct module *module)
{
    if (module) {
        free(module->path);
        free(module->loaded_as);
    }
    free(module);
}

static char *mapped_path(uintptr_t address)
{
    FILE *maps = fopen("/proc/self/maps", "re");
    if (!maps)
        return NULL;
    char *line = NULL;
    size_t capacity = 0;
    char *path = NULL;
    while (!path && getline(&line, &capacity, maps) > 0) {
        char *rest;
        struct address_range range = {.start = strtoull(line, &rest, 16)};
        range.end = strtoull(rest + 1, &rest, 16);
        rest = strchr(rest, '/');
        if (rest && range_holds(range, address)) {
            const char *deleted = strstr(rest, " (deleted)\n");
            path = strndup(rest, deleted ? (size_t)(deleted - rest) : strcspn(rest, "\n"));
        }
    }
    free(line);
    fclose(maps);
    return path;
}

/* A relative name meant a folder that the process may since have left, so the kernel is asked. */
static char *absolute_path(const char *name, uintptr_t address)
{
    char *path = name[0] == '/' ? NULL : mapped_path(address);
    return path ? path : strdup(name);
}

static bool is_plumbing(const struct module *module)
{
    static const char *const prefixes[] = {"libcuda.so", "libcupti.so", "libcupti-"};
    const char *name = basename(module->path);
    for (size_t i = 0; i < COUNT_OF(prefixes); i++) {
        if (strncmp(name, prefixes[i], strlen(prefixes[i])) == 0)
            return true;
    }
    return module->loaded_as[0] && range_holds(module->extent, (uintptr_t)&loaded);
}

static struct module *module_new(const struct dl_phdr_info *image)
{
    struct module *module = calloc(1, sizeof(*module));
    if (!module)
        return NULL;
    module->extent = elf_image_extent(image);
    module->bias = image->dlpi_addr;
    module->image = *image;
    module->loaded_as = strdup(image->dlpi_name);
    module->path = absolute_path(image->dlpi_name, module->extent.start);
    if (!module->path || !module->loaded_as) {
        module_free(module);
        return NULL;
    }
    struct address_range build_id = elf_image_build_id(image);
    if (build_id.start && range_size(build_id) <= MAX_BUILD_ID) {
        module->build_id_size = range_size(build_id);
        memcpy(module->build_id, (const void *)build_id.start, module->build_id_size);
    }
    module->file_key = hash_bytes(hash_bytes(0, module->path, strlen(module->path)),
                                  module->build_id, module->build_id_size);
    module->unwind_index = elf_image_segment(image, PT_GNU_EH_FRAME);
    module->unwind_segment = elf_image_segment_around(image, module->unwind_index);
    module->is_plumbing = is_plumbing(module);
    module->is_python = elf_image_symbol(image, "PyGILState_GetThisThreadState").start;
    ADAPTERS_CALL(find_worker_loop, image, &module->worker_loop);
    return module;
}

/* With no build id, nothing shows that a library is the one that was here before an unload. */
static uint64_t identity_of(const struct dl_phdr_info *image)
{
    const char *name = image->dlpi_name;
    uint64_t identity = hash_bytes(image->dlpi_addr, name, strlen(name));
    struct address_range build_id = elf_image_build_id(image);
    if (!build_id.start && name[0])
        return hash_mix(identity, image->dlpi_subs);
    return hash_bytes(identity, (const void *)build_id.start, range_size(build_id));
}

/* Moves a module from `loaded` to the new list. Stops at once if the loader has done nothing. */
static int list_module(struct dl_phdr_info *image, size_t size, void *argument)
{
    (void)size;
    struct module_list *list = argument;
    if (!list->is_listed) {
        list->loader_state = loader_state(image->dlpi_adds);
        list->loads = image->dlpi_adds;
        list->unloads = image->dlpi_subs;
        if (list->loads == loaded.loads && list->unloads == loaded.unloads)
            return 1;
        list->is_listed = true;
    }
    uint64_t identity = identity_of(image);
    if (map_get(&list->by_identity, identity))
        return 0;
    struct module *module = map_remove(&loaded.by_identity, identity);
    if (!module)
        module = module_new(image);
    if (module && map_put_pointer(&list->by_identity, identity, module))
        buffer_append(&list->by_address, &module, sizeof(module));
    else
        module_free(module);
    return 0;
}

static struct module **sorted_modules(size_t *count)
{
    *count = loaded.by_address.size / sizeof(struct module *);
    return (struct module **)loaded.by_address.data;
}

static int compare_starts(const void *left, const void *right)
{
    uintptr_t a = (*(struct module *const *)left)->extent.start;
    uintptr_t b = (*(struct module *const *)right)->extent.start;
    return (a > b) - (a < b);
}

uint64_t modules_update(bool *stale)
{
    struct module_list list = {0};
    dl_iterate_phdr(list_module, &list);
    *stale = false;
    if (!list.is_listed)
        return list.loader_state;

    /* A new library may lie where generated code was. */
    *stale = generated_code.was_found;
    generated_code.was_found = false;
    map_for_each(unloaded, &loaded.by_identity) {
        struct module *module = unloaded->pointer;
        *stale |= module->was_found;
        module_free(module);
    }
    map_deinit(&loaded.by_identity);
    buffer_deinit(&loaded.by_address);
    loaded = list;

    size_t count;
    struct module **modules = sorted_modules(&count);
    if (count)
        qsort(modules, count, sizeof(*modules), compare_starts);
    return list.loader_state;
}

const struct module *module_at(uintptr_t address)
{
    size_t high;
    struct module **modules = sorted_modules(&high);
    size_t low = 0;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (modules[middle]->extent.start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    bool inside = low && range_holds(modules[low - 1]->extent, address);
    struct module *module = inside ? modules[low - 1] : &generated_code;
    module->was_found = true;
    return module;
}

void module_note_running(uintptr_t address)
{
    struct module *module = (struct module *)module_at(address);
    if (!module->image.dlpi_name)
        return;
    ADAPTERS_CALL(module_runs, &module->image);
    module->image = (struct dl_phdr_info){0};
}

const struct module *module_of_python(void)
{
    size_t count;
    struct module **modules = sorted_modules(&count);
    for (size_t i = 0; i < count; i++) {
        if (modules[i]->is_python)
            return modules[i];
    }
    return NULL;
}
