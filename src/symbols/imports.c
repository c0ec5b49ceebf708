#include "symbols/imports.h"

#include "symbols/elf_image.h"

#include <dlfcn.h>
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

struct import_change {
    const struct link_map *module;
    const char *name;
    void *replacement;
    bool done;
};

/* One thread must not protect a page again while another writes to it. */
static pthread_mutex_t pages_lock = PTHREAD_MUTEX_INITIALIZER;

bool import_write_slot(const struct dl_phdr_info *image, uintptr_t slot, void *value)
{
    uintptr_t page_mask = -(uintptr_t)getpagesize();
    void *page = (void *)(slot & page_mask);
    /* The loader protects whole pages only, and leaves the one that the range ends in. */
    struct address_range relro = elf_image_relro(image);
    bool is_protected =
        range_holds((struct address_range){relro.start & page_mask, relro.end & page_mask}, slot);
    pthread_mutex_lock(&pages_lock);
    bool is_writable = !is_protected || mprotect(page, 1, PROT_READ | PROT_WRITE) == 0;
    if (is_writable)
        __atomic_store_n((void **)slot, value, __ATOMIC_RELEASE);
    if (is_protected)
        mprotect(page, 1, PROT_READ);
    pthread_mutex_unlock(&pages_lock);
    return is_writable;
}

bool import_replace_in(const struct dl_phdr_info *image, const char *name, void *replacement)
{
    uintptr_t slots[MAX_IMPORT_SLOTS];
    bool done = false;
    for (size_t i = elf_image_import_slots(image, name, slots); i-- > 0;)
        done |= import_write_slot(image, slots[i], replacement);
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

/* Other threads may be running code on the same page, so it stays executable. */
static bool write_code(void *function, const uint8_t code[DIVERSION_SIZE])
{
    uintptr_t page = (uintptr_t)function & -(uintptr_t)getpagesize();
    size_t size = (uintptr_t)function + DIVERSION_SIZE - page;
    if (mprotect((void *)page, size, PROT_READ | PROT_WRITE | PROT_EXEC) != 0)
        return false;
    memcpy(function, code, DIVERSION_SIZE);
    mprotect((void *)page, size, PROT_READ | PROT_EXEC);
    return true;
}

void function_divert(struct diversion *diversion, void *function, void *replacement)
{
#ifdef __x86_64__
    uint8_t jump[DIVERSION_SIZE] = {0x48, 0xb8, [10] = 0xff, 0xe0}; /* mov $to, %rax; jmp *%rax */
    memcpy(jump + 2, &replacement, sizeof(replacement));
    Dl_info module;
    const ElfW(Sym) *symbol = NULL;
    if (!function || !dladdr1(function, &module, (void **)&symbol, RTLD_DL_SYMENT) || !symbol ||
        symbol->st_size < DIVERSION_SIZE)
        return;
    memcpy(diversion->code, function, DIVERSION_SIZE);
    diversion->function = function;
    if (!write_code(function, jump))
        diversion->function = NULL;
#else
    (void)diversion, (void)function, (void)replacement;
#endif
}

bool function_restore(struct diversion *diversion)
{
    if (diversion->function && write_code(diversion->function, diversion->code))
        diversion->function = NULL;
    return !diversion->function;
}
