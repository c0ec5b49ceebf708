#include "record/host/libraries.h"

#include "analyze/common/names.h"
#include "symbols/elf_image.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_LIBRARIES = 8,
    MAX_WALKS = 8,
};

struct library_search {
    const char *names;
    size_t count;
    struct dl_phdr_info found[MAX_LIBRARIES]; /* each with a copy of its path */
};

bool library_is_named(const char *path, const char *names)
{
    return name_starts_with_any(name_of_file(path), names);
}

static int list_library(struct dl_phdr_info *module, size_t size, void *argument)
{
    (void)size;
    struct library_search *search = argument;
    char *path =
        library_is_named(module->dlpi_name, search->names) ? strdup(module->dlpi_name) : NULL;
    if (path) {
        search->found[search->count] = *module;
        search->found[search->count++].dlpi_name = path;
    }
    return search->count == MAX_LIBRARIES;
}

/* dlopen() waits for a thread that is still loading the library, and writing its slots. */
void libraries_visit(const char *names,
                     void (*visit)(const struct dl_phdr_info *module, void *argument),
                     void *argument)
{
    struct library_search search = {.names = names};
    dl_iterate_phdr(list_library, &search);
    for (struct dl_phdr_info *module = search.found; module < search.found + search.count;
         module++) {
        void *library = dlopen(module->dlpi_name, RTLD_LAZY | RTLD_NOLOAD);
        struct link_map *loaded;
        if (library && dlinfo(library, RTLD_DI_LINKMAP, &loaded) == 0 &&
            loaded->l_addr == module->dlpi_addr)
            visit(module, argument);
        if (library)
            dlclose(library);
        free((char *)module->dlpi_name);
    }
}

static int find_importer(struct dl_phdr_info *module, size_t size, void *name)
{
    (void)size;
    uintptr_t slots[MAX_IMPORT_SLOTS];
    return elf_image_import_slots(module, name, slots) > 0;
}

bool libraries_import(const char *name)
{
    return dl_iterate_phdr(find_importer, (void *)name);
}

struct walk {
    struct library_visitor *visitor;
    unsigned long long loads; /* the loader's count, as the walk began */
    bool is_done;
};

static int begin_walk(struct dl_phdr_info *module, size_t size, void *argument)
{
    (void)size;
    struct walk *walk = argument;
    walk->loads = module->dlpi_adds;
    walk->is_done = walk->visitor->loads == module->dlpi_adds;
    return 1;
}

/* The loader's lock on its list guards the visitor too. */
static int visit_if_new(struct dl_phdr_info *module, size_t size, void *argument)
{
    (void)size;
    struct walk *walk = argument;
    struct library_visitor *visitor = walk->visitor;
    if (module->dlpi_adds != walk->loads)
        return 1;
    /* Another may have been loaded in the place of one that has gone. */
    if (visitor->unloads != module->dlpi_subs)
        map_deinit(&visitor->seen);
    visitor->unloads = module->dlpi_subs;
    visitor->loads = walk->loads;
    walk->is_done = true;
    if (!map_get(&visitor->seen, (uintptr_t)module->dlpi_phdr)) {
        map_put(&visitor->seen, (uintptr_t)module->dlpi_phdr, 1);
        visitor->visit(module);
    }
    return 0;
}

/*
 * A module is listed before its slots are written. dladdr() waits for any other thread's dlopen(),
 * so all are complete if none was added since before that.
 */
void libraries_visit_new(struct library_visitor *visitor)
{
    struct walk walk = {.visitor = visitor};
    for (int tries = 0; tries < MAX_WALKS && !walk.is_done; tries++) {
        dl_iterate_phdr(begin_walk, &walk);
        if (!walk.is_done && dladdr(visitor, &(Dl_info){0}))
            dl_iterate_phdr(visit_if_new, &walk);
    }
}
