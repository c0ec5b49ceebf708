#include "symbols/elf_file.h"

#include "support/buffer.h"
#include "support/file.h"
#include "support/words.h"

#include <elfutils/libdwelf.h>
#include <gelf.h>
#include <string.h>

#define DEBUG_ROOT "/usr/lib/debug"

enum {
    BUCKET_BITS = 12,
    LARGEST_FUNCTION = 16 << 20,
};

/*
 * Symbols chained by the page on which they start. PyTorch's libraries have hundreds of thousands,
 * and sorting them would take longer than all the rest of a report.
 */
struct function_table {
    Elf *elf;
    size_t names; /* the string section */
    const Elf64_Sym *symbols;
    size_t count;
    uint32_t *first; /* by page modulo count: an index in symbols, or 0 */
    uint32_t *next;
};

static bool is_same_build(Elf *elf, const trace_bytes *build_id)
{
    const void *found;
    ssize_t size = dwelf_elf_gnu_build_id(elf, &found);
    if (size <= 0)
        return !build_id->count;
    return (size_t)size == build_id->count && memcmp(found, build_id->items, (size_t)size) == 0;
}

static Elf *open_build(const char *path, const trace_bytes *build_id, uint64_t traced_unix_ns)
{
    CLEANUP(regular_file_close) struct regular_file file = regular_file_open(path);
    if (file.descriptor < 0 || !file.status.st_size)
        return NULL;
    Elf *elf = elf_begin(file.descriptor, ELF_C_READ_MMAP, NULL);
    bool trusted = elf && gelf_getclass(elf) == ELFCLASS64 && is_same_build(elf, build_id) &&
                   (build_id->count || regular_file_modified_ns(&file) <= traced_unix_ns);
    if (!trusted || elf_cntl(elf, ELF_C_FDREAD) != 0) {
        elf_end(elf);
        elf = NULL;
    }
    return elf;
}

static Elf *open_debug_file(Elf *elf, const struct trace_module *module, struct arena *arena)
{
    const trace_bytes *id = &module->build_id;
    if (!id->count)
        return NULL;
    CLEANUP(buffer_deinit) struct buffer by_id = {0};
    buffer_printf(&by_id, DEBUG_ROOT "/.build-id/");
    for (size_t i = 0; i < id->count; i++)
        buffer_printf(&by_id, i ? "%02x" : "%02x/", id->items[i]);
    buffer_printf(&by_id, ".debug");
    Elf *found = open_build(buffer_text(&by_id), id, 0);

    GElf_Word checksum;
    const char *link = elf ? dwelf_elf_gnu_debuglink(elf, &checksum) : NULL;
    if (!link)
        return found;
    static const struct {
        const char *root, *folder;
    } places[] = {{"", ""}, {"", ".debug/"}, {DEBUG_ROOT, ""}};
    int length = (int)(basename(module->path) - module->path);
    for (size_t i = 0; i < COUNT_OF(places) && !found; i++) {
        found = open_build(words_format(arena, "%s%.*s%s%s", places[i].root, length, module->path,
                                        places[i].folder, link),
                           id, 0);
    }
    return found;
}

static bool find_symbols(struct function_table *table, Elf *elf, GElf_Word type)
{
    for (Elf_Scn *section = elf_nextscn(elf, NULL); section; section = elf_nextscn(elf, section)) {
        GElf_Shdr header;
        if (!gelf_getshdr(section, &header) || header.sh_type != type)
            continue;
        Elf_Data *data = elf_getdata(section, NULL);
        if (!data || !data->d_buf || data->d_type != ELF_T_SYM)
            continue;
        *table = (struct function_table){
            .elf = elf,
            .names = header.sh_link,
            .symbols = data->d_buf,
            .count = (uint32_t)(data->d_size / sizeof(Elf64_Sym)),
        };
        return table->count > 0;
    }
    return false;
}

static struct function_table *index_functions(const struct elf_file *file, struct arena *arena)
{
    struct function_table *table = arena_alloc(arena, 1, sizeof(*table));
    if (!table ||
        !(find_symbols(table, file->debug_elf, SHT_SYMTAB) ||
          find_symbols(table, file->elf, SHT_SYMTAB) || find_symbols(table, file->elf, SHT_DYNSYM)))
        return NULL;
    table->first = arena_alloc(arena, table->count, sizeof(uint32_t));
    table->next = arena_alloc(arena, table->count, sizeof(uint32_t));
    if (!table->first || !table->next)
        return NULL;
    for (uint32_t i = 1; i < table->count; i++) {
        const Elf64_Sym *symbol = &table->symbols[i];
        if (ELF64_ST_TYPE(symbol->st_info) != STT_FUNC || symbol->st_shndx == SHN_UNDEF)
            continue;
        uint32_t *first = &table->first[(symbol->st_value >> BUCKET_BITS) % table->count];
        table->next[i] = *first;
        *first = i;
    }
    return table;
}

void elf_file_init(struct elf_file *file, const struct trace_module *module,
                   uint64_t traced_unix_ns, struct arena *arena)
{
    elf_version(EV_CURRENT);
    *file = (struct elf_file){.elf = open_build(module->path, &module->build_id, traced_unix_ns)};
    file->dwarf = file->elf ? dwarf_begin_elf(file->elf, DWARF_C_READ, NULL) : NULL;
    if (!file->dwarf) {
        file->debug_elf = open_debug_file(file->elf, module, arena);
        file->dwarf = file->debug_elf ? dwarf_begin_elf(file->debug_elf, DWARF_C_READ, NULL) : NULL;
    }
    file->functions = index_functions(file, arena);
}

void elf_file_deinit(struct elf_file *file)
{
    dwarf_end(file->dwarf);
    elf_end(file->debug_elf);
    elf_end(file->elf);
    *file = (struct elf_file){0};
}

const char *elf_file_function(const struct elf_file *file, uint64_t address)
{
    const struct function_table *table = file->functions;
    uint64_t page = address >> BUCKET_BITS;
    for (size_t back = 0; table && back <= page && back < LARGEST_FUNCTION >> BUCKET_BITS; back++) {
        bool passed_one = false;
        for (uint32_t i = table->first[(page - back) % table->count]; i; i = table->next[i]) {
            const Elf64_Sym *symbol = &table->symbols[i];
            if (symbol->st_value > address || symbol->st_value >> BUCKET_BITS != page - back)
                continue;
            if (address - symbol->st_value < symbol->st_size)
                return elf_strptr(table->elf, table->names, symbol->st_name);
            passed_one = true;
        }
        if (passed_one)
            break; /* the address is in a function whose symbol was stripped */
    }
    return NULL;
}
