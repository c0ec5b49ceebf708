#include "symbols/elf_bytes.h"

#include <string.h>

struct elf_bytes elf_bytes_open(trace_bytes bytes)
{
    elf_version(EV_CURRENT);
    struct elf_bytes file = {.bytes = bytes};
    if (bytes.count >= sizeof(Elf64_Ehdr) && memcmp(bytes.items, ELFMAG, SELFMAG) == 0)
        file.elf = elf_memory((char *)bytes.items, bytes.count);
    if (!file.elf || elf_getshdrnum(file.elf, &file.section_count) != 0)
        file.section_count = 0;
    return file;
}

void elf_bytes_close(struct elf_bytes *file)
{
    elf_end(file->elf);
    *file = (struct elf_bytes){0};
}

struct elf_section elf_bytes_section(const struct elf_bytes *file, size_t index)
{
    struct elf_section section = {.name = ""};
    size_t names;
    if (index >= file->section_count ||
        !gelf_getshdr(elf_getscn(file->elf, index), &section.header))
        return (struct elf_section){.name = ""};
    const GElf_Shdr *header = &section.header;
    const char *name = elf_getshdrstrndx(file->elf, &names) == 0
                           ? elf_strptr(file->elf, names, header->sh_name)
                           : NULL;
    section.name = name ? name : "";
    if (header->sh_type != SHT_NOBITS && header->sh_offset <= file->bytes.count &&
        header->sh_size <= file->bytes.count - header->sh_offset)
        section.contents =
            (trace_bytes){.items = file->bytes.items + header->sh_offset, .count = header->sh_size};
    return section;
}

bool elf_section_row(const struct elf_section *table, size_t row, void *out, size_t size)
{
    uint64_t stride = table->header.sh_entsize;
    if (stride < size || !table->contents.items || row >= table->contents.count / stride)
        return false;
    memcpy(out, table->contents.items + row * stride, size);
    return true;
}
