#include "symbols/symbol_table.h"

#include "support/clock.h"
#include "support/file.h"
#include "symbols/elf_image.h"

#include <stdlib.h>
#include <string.h>

enum {
    SYMBOLS_A_READ = 8192,
    MAX_NOTES = 4096,
    MAX_SYMBOL_NAME = 16 * 1024,
};

struct lookup {
    struct regular_file file;
    struct arena scratch;
    Elf64_Shdr *sections;
    size_t section_count;
    struct trace_frame **frames; /* by address */
    Elf64_Sym *best;             /* for each frame */
    size_t count;
};

static void lookup_deinit(struct lookup *lookup)
{
    regular_file_close(&lookup->file);
    arena_deinit(&lookup->scratch);
}

static void *read_part(struct lookup *lookup, uint64_t offset, size_t size)
{
    void *part = arena_alloc(&lookup->scratch, 1, size);
    return part && regular_file_read(&lookup->file, offset, part, size) ? part : NULL;
}

static bool read_sections(struct lookup *lookup)
{
    const Elf64_Ehdr *header = read_part(lookup, 0, sizeof(*header));
    if (!header || memcmp(header->e_ident, ELFMAG, SELFMAG) != 0 ||
        header->e_ident[EI_CLASS] != ELFCLASS64 || header->e_shentsize != sizeof(Elf64_Shdr))
        return false;
    lookup->section_count = header->e_shnum;
    lookup->sections = read_part(lookup, header->e_shoff, header->e_shnum * sizeof(Elf64_Shdr));
    return lookup->sections;
}

static bool is_same_build(struct lookup *lookup, const trace_bytes *build_id)
{
    for (size_t i = 0; build_id->count && i < lookup->section_count; i++) {
        const Elf64_Shdr *section = &lookup->sections[i];
        if (section->sh_type != SHT_NOTE || section->sh_size > MAX_NOTES)
            continue;
        uintptr_t notes = (uintptr_t)read_part(lookup, section->sh_offset, section->sh_size);
        struct address_range found = {0};
        if (notes)
            found = elf_notes_build_id((struct address_range){notes, notes + section->sh_size},
                                       section->sh_addralign);
        if (found.start)
            return range_size(found) == build_id->count &&
                   memcmp((const void *)found.start, build_id->items, build_id->count) == 0;
    }
    return !build_id->count;
}

/* The full table, or in a stripped file the exported symbols. */
static const Elf64_Shdr *choose_table(const struct lookup *lookup)
{
    const Elf64_Shdr *table = NULL;
    for (size_t i = 0; i < lookup->section_count; i++) {
        const Elf64_Shdr *section = &lookup->sections[i];
        if (section->sh_link < lookup->section_count &&
            (section->sh_type == SHT_SYMTAB || (section->sh_type == SHT_DYNSYM && !table)))
            table = section;
    }
    return table;
}

/* The tightest symbol wins, and among aliases, one that is exported. */
static bool is_better(const Elf64_Sym *symbol, const Elf64_Sym *best)
{
    if (symbol->st_size != best->st_size)
        return !best->st_size || symbol->st_size < best->st_size;
    return ELF64_ST_BIND(best->st_info) == STB_LOCAL && ELF64_ST_BIND(symbol->st_info) != STB_LOCAL;
}

/* A return address belongs to the function that holds the byte before it. */
static void offer(struct lookup *lookup, const Elf64_Sym *symbol)
{
    if (ELF64_ST_TYPE(symbol->st_info) != STT_FUNC || symbol->st_shndx == SHN_UNDEF)
        return;
    size_t low = 0;
    for (size_t high = lookup->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (lookup->frames[middle]->address <= symbol->st_value)
            low = middle + 1;
        else
            high = middle;
    }
    for (; low < lookup->count; low++) {
        if (lookup->frames[low]->address - symbol->st_value > symbol->st_size)
            break;
        if (is_better(symbol, &lookup->best[low]))
            lookup->best[low] = *symbol;
    }
}

static bool scan(struct lookup *lookup, const Elf64_Shdr *table, uint64_t deadline_ns)
{
    Elf64_Sym *symbols = arena_alloc(&lookup->scratch, SYMBOLS_A_READ, sizeof(*symbols));
    size_t total = table->sh_size / sizeof(*symbols);
    for (size_t done = 0; done < total; done += SYMBOLS_A_READ) {
        size_t count = total - done < SYMBOLS_A_READ ? total - done : SYMBOLS_A_READ;
        if (!symbols || clock_now() >= deadline_ns ||
            !regular_file_read(&lookup->file, table->sh_offset + done * sizeof(*symbols), symbols,
                               count * sizeof(*symbols)))
            return false;
        for (size_t i = 0; i < count; i++)
            offer(lookup, &symbols[i]);
    }
    return true;
}

/* A name that does not fit is left out, since part of a mangled name is of no use. */
static void read_names(struct lookup *lookup, const Elf64_Shdr *names, struct arena *arena,
                       uint64_t deadline_ns)
{
    char *name = arena_alloc(&lookup->scratch, 1, MAX_SYMBOL_NAME);
    for (size_t i = 0; name && i < lookup->count && clock_now() < deadline_ns; i++) {
        uint32_t at = lookup->best[i].st_name;
        if (!at || at >= names->sh_size)
            continue;
        size_t size = names->sh_size - at < MAX_SYMBOL_NAME ? names->sh_size - at : MAX_SYMBOL_NAME;
        if (regular_file_read(&lookup->file, names->sh_offset + at, name, size) &&
            memchr(name, '\0', size)) {
            name[strcspn(name, "@")] = '\0'; /* a symbol version */
            lookup->frames[i]->function = arena_strdup(arena, name);
        }
    }
}

static int compare_addresses(const void *left, const void *right)
{
    uint64_t a = (*(struct trace_frame *const *)left)->address;
    uint64_t b = (*(struct trace_frame *const *)right)->address;
    return (a > b) - (a < b);
}

void symbol_table_name(const struct trace_module *module, struct trace_frame **frames, size_t count,
                       struct arena *arena, uint64_t deadline_ns)
{
    CLEANUP(lookup_deinit)
    struct lookup lookup = {
        .file = regular_file_open(module->path), .frames = frames, .count = count};
    if (!read_sections(&lookup) || !is_same_build(&lookup, &module->build_id))
        return;
    const Elf64_Shdr *table = choose_table(&lookup);
    lookup.best = arena_alloc(&lookup.scratch, count, sizeof(*lookup.best));
    qsort(frames, count, sizeof(*frames), compare_addresses);
    if (table && lookup.best && scan(&lookup, table, deadline_ns))
        read_names(&lookup, &lookup.sections[table->sh_link], arena, deadline_ns);
}
