#include "imports.h"

#include <dlfcn.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static uintptr_t dynamic_value(const struct link_map *module, Elf64_Sxword tag)
{
    for (const Elf64_Dyn *entry = module->l_ld; entry->d_tag != DT_NULL; entry++) {
        if (entry->d_tag == tag)
            return entry->d_un.d_val;
    }
    return 0;
}

static void replace_in(const struct link_map *module, Elf64_Sxword table, Elf64_Sxword size,
                       const char *name, void *replacement)
{
    const Elf64_Sym *symbols = (const Elf64_Sym *)dynamic_value(module, DT_SYMTAB);
    const char *names = (const char *)dynamic_value(module, DT_STRTAB);
    const Elf64_Rela *entries = (const Elf64_Rela *)dynamic_value(module, table);
    for (size_t i = 0;
         symbols && names && entries && i < dynamic_value(module, size) / sizeof(*entries); i++) {
        if (strcmp(names + symbols[ELF64_R_SYM(entries[i].r_info)].st_name, name) != 0)
            continue;
        uintptr_t slot = module->l_addr + entries[i].r_offset;
        if (mprotect((void *)(slot & -(uintptr_t)getpagesize()), 1, PROT_READ | PROT_WRITE))
            abort();
        *(void **)slot = replacement;
    }
}

void import_replace(void *library, const char *name, void *replacement)
{
    struct link_map *module;
    if (dlinfo(library, RTLD_DI_LINKMAP, &module))
        abort();
    replace_in(module, DT_JMPREL, DT_PLTRELSZ, name, replacement);
    replace_in(module, DT_RELA, DT_RELASZ, name, replacement);
}
