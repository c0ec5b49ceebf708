#include "symbols/cubin.h"

#include <string.h>

static struct cubin_bytes part(struct cubin_bytes whole, uint64_t offset, uint64_t size)
{
    if (offset > whole.size || size > whole.size - offset)
        return (struct cubin_bytes){0};
    return (struct cubin_bytes){whole.data + offset, size};
}

bool cubin_item(struct cubin_bytes items, size_t index, void *item, size_t size)
{
    if (index >= items.size / size)
        return false;
    memcpy(item, items.data + index * size, size);
    return true;
}

static const char *name_at(struct cubin_bytes names, size_t offset)
{
    return offset < names.size && !names.data[names.size - 1] ? names.data + offset : "";
}

bool cubin_section(const struct cubin *cubin, size_t index, struct cubin_section *section)
{
    *section = (struct cubin_section){.name = ""};
    if (!cubin_item(cubin->headers, index, &section->header, sizeof(section->header)))
        return false;
    section->name = name_at(cubin->section_names, section->header.sh_name);
    section->contents = part(cubin->image, section->header.sh_offset, section->header.sh_size);
    return true;
}

struct cubin cubin_open(const void *image, size_t size)
{
    struct cubin cubin = {.image = {image, image ? size : 0}};
    Elf64_Ehdr file;
    if (!cubin_item(cubin.image, 0, &file, sizeof(file)) ||
        memcmp(file.e_ident, ELFMAG, SELFMAG) != 0 || file.e_ident[EI_CLASS] != ELFCLASS64)
        return (struct cubin){0};
    cubin.headers = part(cubin.image, file.e_shoff, file.e_shnum * sizeof(Elf64_Shdr));
    struct cubin_section section;
    cubin_section(&cubin, file.e_shstrndx, &section);
    cubin.section_names = section.contents;
    for (size_t i = 0; !cubin.symbols.data && cubin_section(&cubin, i, &section); i++) {
        if (section.header.sh_type != SHT_SYMTAB)
            continue;
        cubin.symbols = section.contents;
        cubin_section(&cubin, section.header.sh_link, &section);
        cubin.names = section.contents;
    }
    return cubin;
}

struct cubin_section cubin_section_named(const struct cubin *cubin, const char *start,
                                         const char *rest)
{
    struct cubin_section section;
    for (size_t i = 0, length = strlen(start); cubin_section(cubin, i, &section); i++) {
        if (strncmp(section.name, start, length) == 0 && strcmp(section.name + length, rest) == 0)
            break;
    }
    return section;
}

const char *cubin_symbol(const struct cubin *cubin, size_t index, Elf64_Sym *symbol)
{
    return cubin_item(cubin->symbols, index, symbol, sizeof(*symbol))
               ? name_at(cubin->names, symbol->st_name)
               : NULL;
}

size_t cubin_find_symbol(const struct cubin *cubin, const char *name, Elf64_Sym *symbol)
{
    const char *own;
    for (size_t i = 1; (own = cubin_symbol(cubin, i, symbol)); i++) {
        if (strcmp(own, name) == 0)
            return i;
    }
    return 0;
}

bool cubin_next_relocation(const struct cubin *cubin, struct cubin_relocation *relocation)
{
    for (struct cubin_section table; cubin_section(cubin, relocation->table, &table);
         relocation->table++, relocation->row = 0) {
        relocation->has_addend = table.header.sh_type == SHT_RELA;
        relocation->entry = (Elf64_Rela){0};
        if ((relocation->has_addend || table.header.sh_type == SHT_REL) &&
            table.header.sh_info == relocation->section &&
            cubin_item(table.contents, relocation->row++, &relocation->entry,
                       relocation->has_addend ? sizeof(Elf64_Rela) : sizeof(Elf64_Rel)))
            return true;
    }
    return false;
}
