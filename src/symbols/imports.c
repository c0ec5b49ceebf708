#include "symbols/imports.h"

#include "symbols/elf_image.h"

#include <dlfcn.h>
#include <sys/mman.h>
#include <unistd.h>

struct import_change {
    const struct link_map *module;
    const char *name;
    void *replacement;
    bool done;
};

static bool write_slot(const struct dl_phdr_info *image, uintptr_t slot, void *value)
{
    uintptr_t page_mask = -(uintptr_t)getpagesize();
    void *page = (void *)(slot & page_mask);
    /* The loader protects whole pages only, and leaves the one that the range ends in. */
    struct address_range relro = elf_image_relro(image);
    bool is_protected =
        range_holds((struct address_range){relro.start & page_mask, relro.end & page_mask}, slot);
    if (is_protected && mprotect(page, 1, PROT_READ | PROT_WRITE) != 0)
        return false;
    __atomic_store_n((void **)slot, value, __ATOMIC_RELEASE);
    if (is_protected)
        mprotect(page, 1, PROT_READ);
    return true;
}

bool import_replace_in(const struct dl_phdr_info *image, const char *name, void *replacement)
{
    uintptr_t slots[MAX_IMPORT_SLOTS];
    bool done = false;
    for (size_t i = elf_image_import_slots(image, name, slots); i-- > 0;)
        done |= write_slot(image, slots[i], replacement);
    return done;
}

static int change_import(struct dl_phdr_info *image, size_t size, void *argument)
{
    (void)size;
    struct import_change *change = argument;
    if (elf_image_segment(image, PT_DYNAMIC) != (uintptr_t)change->module->l_ld)
        return 0;
    change->done = import_replace_in(image, change->name, change->replacement);
    return 1;
}

bool import_replace(void *library, const char *name, void *replacement)
{
    struct import_change change = {.name = name, .replacement = replacement};
    if (dlinfo(library, RTLD_DI_LINKMAP, &change.module) == 0)
        dl_iterate_phdr(change_import, &change);
    return change.done;
}
