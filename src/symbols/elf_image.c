#include "symbols/elf_image.h"

#include "support/compiler.h"

#include <string.h>

typedef ElfW(Phdr) elf_segment;

static struct address_range range_of(const struct dl_phdr_info *image, const elf_segment *segment)
{
    uintptr_t start = image->dlpi_addr + segment->p_vaddr;
    return (struct address_range){start, start + segment->p_memsz};
}

struct address_range elf_image_extent(const struct dl_phdr_info *image)
{
    struct address_range extent = {0};
    for (size_t i = 0; i < image->dlpi_phnum; i++) {
        const elf_segment *segment = &image->dlpi_phdr[i];
        if (segment->p_type != PT_LOAD)
            continue;
        struct address_range range = range_of(image, segment);
        if (!extent.end || range.start < extent.start)
            extent.start = range.start;
        if (range.end > extent.end)
            extent.end = range.end;
    }
    return extent;
}

uintptr_t elf_image_segment(const struct dl_phdr_info *image, uint32_t type)
{
    for (size_t i = 0; i < image->dlpi_phnum; i++) {
        const elf_segment *segment = &image->dlpi_phdr[i];
        if (segment->p_type == type)
            return range_of(image, segment).start;
    }
    return 0;
}

struct address_range elf_image_segment_around(const struct dl_phdr_info *image, uintptr_t address)
{
    for (size_t i = 0; i < image->dlpi_phnum; i++) {
        const elf_segment *segment = &image->dlpi_phdr[i];
        struct address_range range = range_of(image, segment);
        if (segment->p_type == PT_LOAD && (segment->p_flags & PF_R) && range_holds(range, address))
            return range;
    }
    return (struct address_range){0};
}

struct address_range elf_notes_build_id(struct address_range notes, size_t alignment)
{
    size_t mask = alignment == 8 ? 7 : 3;
    ElfW(Nhdr) note;
    for (size_t at = 0; at + sizeof(note) <= range_size(notes);) {
        memcpy(&note, (const void *)(notes.start + at), sizeof(note));
        const char *name = (const char *)(notes.start + at + sizeof(note));
        size_t value_at = (at + sizeof(note) + note.n_namesz + mask) & ~mask;
        size_t value_end = value_at + note.n_descsz;
        if (value_end > range_size(notes))
            break;
        if (note.n_type == NT_GNU_BUILD_ID && note.n_namesz == sizeof(ELF_NOTE_GNU) &&
            memcmp(name, ELF_NOTE_GNU, sizeof(ELF_NOTE_GNU)) == 0)
            return (struct address_range){notes.start + value_at, notes.start + value_end};
        at = (value_end + mask) & ~mask;
    }
    return (struct address_range){0};
}

struct address_range elf_image_build_id(const struct dl_phdr_info *image)
{
    for (size_t i = 0; i < image->dlpi_phnum; i++) {
        const elf_segment *segment = &image->dlpi_phdr[i];
        struct address_range notes = range_of(image, segment);
        /* Tools that rewrite a library sometimes leave its notes outside what is loaded. */
        if (segment->p_type != PT_NOTE ||
            elf_image_segment_around(image, notes.start).end < notes.end)
            continue;
        struct address_range build_id = elf_notes_build_id(notes, segment->p_align);
        if (build_id.start)
            return build_id;
    }
    return (struct address_range){0};
}

static const ElfW(Dyn) * dynamic_entry(const struct dl_phdr_info *image, ElfW(Sxword) tag)
{
    const ElfW(Dyn) *entry = (const void *)elf_image_segment(image, PT_DYNAMIC);
    while (entry && entry->d_tag != DT_NULL && entry->d_tag != tag)
        entry++;
    return entry && entry->d_tag == tag ? entry : NULL;
}

static const void *dynamic_table(const struct dl_phdr_info *image, ElfW(Sxword) tag)
{
    const ElfW(Dyn) *entry = dynamic_entry(image, tag);
    if (!entry)
        return NULL;
    /* The loader relocates these entries only where it can write to them. */
    uintptr_t address = entry->d_un.d_ptr;
    if (!elf_image_segment_around(image, address).end)
        address += image->dlpi_addr;
    return elf_image_segment_around(image, address).end ? (const void *)address : NULL;
}

/* The indices of the symbols that may have this name. */
static struct address_range gnu_hash_chain(const uint32_t *table, const char *name)
{
    uint32_t hash = 5381;
    for (; *name; name++)
        hash = hash * 33 + (uint8_t)*name;
    uint32_t bucket_count = table[0];
    uint32_t first_hashed = table[1];
    const uint32_t *buckets = (const uint32_t *)((const ElfW(Addr) *)&table[4] + table[2]);
    uint32_t first = bucket_count ? buckets[hash % bucket_count] : 0;
    if (!first)
        return (struct address_range){0};
    const uint32_t *hashes = buckets + bucket_count;
    uint32_t last = first;
    while (!(hashes[last - first_hashed] & 1))
        last++;
    return (struct address_range){first, last + 1};
}

static struct address_range candidate_symbols(const struct dl_phdr_info *image, const char *name)
{
    const uint32_t *table = dynamic_table(image, DT_GNU_HASH);
    if (table)
        return gnu_hash_chain(table, name);
    table = dynamic_table(image, DT_HASH);
    return (struct address_range){0, table ? table[1] : 0};
}

struct address_range elf_image_symbol(const struct dl_phdr_info *image, const char *name)
{
    const ElfW(Sym) *symbols = dynamic_table(image, DT_SYMTAB);
    const char *names = dynamic_table(image, DT_STRTAB);
    struct address_range candidates = candidate_symbols(image, name);
    for (size_t i = candidates.start; symbols && names && i < candidates.end; i++) {
        if (symbols[i].st_shndx != SHN_UNDEF && strcmp(names + symbols[i].st_name, name) == 0) {
            uintptr_t start = image->dlpi_addr + symbols[i].st_value;
            return (struct address_range){start, start + symbols[i].st_size};
        }
    }
    return (struct address_range){0};
}

void elf_image_visit_imports(const struct dl_phdr_info *image,
                             void (*visit)(const char *name, uintptr_t slot, void *argument),
                             void *argument)
{
    static const ElfW(Sxword) tables[][2] = {{DT_JMPREL, DT_PLTRELSZ}, {DT_RELA, DT_RELASZ}};
    const ElfW(Sym) *symbols = dynamic_table(image, DT_SYMTAB);
    const char *names = dynamic_table(image, DT_STRTAB);
    /* Those that name no symbol come first, and a large library has a million of them. */
    const ElfW(Dyn) *relative = dynamic_entry(image, DT_RELACOUNT);
    for (size_t t = 0; symbols && names && t < COUNT_OF(tables); t++) {
        const ElfW(Rela) *entries = dynamic_table(image, tables[t][0]);
        const ElfW(Dyn) *size = dynamic_entry(image, tables[t][1]);
        size_t first = tables[t][0] == DT_RELA && relative ? relative->d_un.d_val : 0;
        for (size_t i = first; entries && size && i < size->d_un.d_val / sizeof(*entries); i++) {
            size_t type = ELF64_R_TYPE(entries[i].r_info);
            if (type == R_X86_64_JUMP_SLOT || type == R_X86_64_GLOB_DAT)
                visit(names + symbols[ELF64_R_SYM(entries[i].r_info)].st_name,
                      image->dlpi_addr + entries[i].r_offset, argument);
        }
    }
}

struct slot_search {
    const char *name;
    uintptr_t *slots;
    size_t count;
};

static void keep_slot(const char *name, uintptr_t slot, void *argument)
{
    struct slot_search *search = argument;
    if (search->count < MAX_IMPORT_SLOTS && strcmp(name, search->name) == 0)
        search->slots[search->count++] = slot;
}

size_t elf_image_import_slots(const struct dl_phdr_info *image, const char *name,
                              uintptr_t slots[MAX_IMPORT_SLOTS])
{
    struct slot_search search = {.name = name};
    search.slots = slots;
    elf_image_visit_imports(image, keep_slot, &search);
    return search.count;
}

struct address_range elf_image_relro(const struct dl_phdr_info *image)
{
    for (size_t i = 0; i < image->dlpi_phnum; i++) {
        if (image->dlpi_phdr[i].p_type == PT_GNU_RELRO)
            return range_of(image, &image->dlpi_phdr[i]);
    }
    return (struct address_range){0};
}
