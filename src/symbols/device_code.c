#include "symbols/device_code.h"

#include "symbols/device_lines.h"

#include <string.h>

/* Where a kernel is taken to be loaded, when all the others are at 0. */
#define KERNEL_BASE (1ULL << 40)

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

/* A cubin does not say what is const. These are the compiler's, and libdevice's and cuRAND's. */
static bool is_known_constant(const char *name)
{
    static const char *const starts[] = {"__unnamed_", "__cudart_",   "precalc_xorwow_",
                                         "mrg32k3a",   "__cr_lgamma", "assertMessage",
                                         "assertFile", "assertFunc",  "printfFormat"};
    for (size_t i = 0; i < COUNT_OF(starts); i++) {
        if (starts_with(name, starts[i]))
            return true;
    }
    return strchr(name, '$');
}

bool device_code_next_variable(const struct cubin *cubin, size_t *index,
                               struct device_variable *variable)
{
    Elf64_Sym symbol;
    struct cubin_section section;
    for (const char *name; (name = cubin_symbol(cubin, (*index)++, &symbol));) {
        /* Those of one byte are empty objects, of which C++ libraries have hundreds. */
        if (symbol.st_size <= 1 || ELF64_ST_TYPE(symbol.st_info) == STT_FUNC ||
            !cubin_section(cubin, symbol.st_shndx, &section) || is_known_constant(name))
            continue;
        /* Only the host writes constant memory, and it cannot name a function's own statics. */
        *variable = (struct device_variable){name, symbol.st_size,
                                             strcmp(section.name, ".nv.constant3") == 0};
        if (variable->is_constant ? !starts_with(name, "_ZZ")
                                  : starts_with(section.name, ".nv.global"))
            return true;
    }
    return false;
}

static trace_bytes bytes_of(struct cubin_bytes bytes)
{
    return (trace_bytes){.items = (uint8_t *)bytes.data, .count = bytes.size};
}

/* `section` is that of the function, or 0 for any. */
static bool find_function(const struct cubin *cubin, size_t section, uint64_t address,
                          struct trace_instruction *instruction, struct arena *arena)
{
    Elf64_Sym symbol, innermost = {0};
    const char *name, *found = NULL;
    for (size_t i = 0; (name = cubin_symbol(cubin, i, &symbol)); i++) {
        if (ELF64_ST_TYPE(symbol.st_info) == STT_FUNC && (!section || symbol.st_shndx == section) &&
            (!found || symbol.st_value > innermost.st_value) &&
            address - symbol.st_value < symbol.st_size) {
            innermost = symbol;
            found = name;
        }
    }
    if (!found)
        return false;
    /* A function that was not inlined is named $KERNEL$FUNCTION. */
    instruction->function = arena_strdup(arena, *found == '$' ? strrchr(found, '$') + 1 : found);
    instruction->offset = address - innermost.st_value;
    return true;
}

static void find_lines(const struct cubin *cubin, trace_bytes lines, uint64_t address,
                       struct trace_instruction *instruction, struct arena *arena)
{
    device_lines_find(lines, bytes_of(cubin_section_named(cubin, ".debug_str", "").contents),
                      address, instruction, arena);
    size_t count = instruction->frames.count;
    if (count && !instruction->frames.items[count - 1].function)
        instruction->frames.items[count - 1].function = instruction->function;
}

bool device_code_locate(const struct cubin *cubin, uint64_t address,
                        struct trace_instruction *instruction, struct arena *arena)
{
    if (!find_function(cubin, 0, address, instruction, arena))
        return false;
    find_lines(cubin, bytes_of(cubin_section_named(cubin, ".debug_line", "").contents), address,
               instruction, arena);
    return true;
}

/* A copy of the line table, in which only this section's code has an address. */
static trace_bytes relocate_lines(const struct cubin *cubin, size_t text, struct arena *arena)
{
    struct cubin_relocation relocation = {0};
    struct cubin_section table;
    while (cubin_section(cubin, relocation.section, &table) &&
           strcmp(table.name, ".debug_line") != 0)
        relocation.section++;
    trace_bytes lines = bytes_of(table.contents);
    lines.items = lines.count ? arena_copy(arena, lines.items, lines.count) : NULL;
    if (!lines.items)
        return (trace_bytes){0};
    while (cubin_next_relocation(cubin, &relocation)) {
        Elf64_Sym symbol;
        uint64_t at = relocation.entry.r_offset, address = (uint64_t)relocation.entry.r_addend;
        if (!cubin_symbol(cubin, ELF64_R_SYM(relocation.entry.r_info), &symbol) ||
            symbol.st_shndx != text || at > lines.count || lines.count - at < sizeof(address))
            continue;
        if (!relocation.has_addend)
            memcpy(&address, lines.items + at, sizeof(address));
        address += KERNEL_BASE + symbol.st_value;
        memcpy(lines.items + at, &address, sizeof(address));
    }
    return lines;
}

bool device_code_locate_in(const struct cubin *cubin, const char *kernel, uint64_t offset,
                           struct trace_instruction *instruction, struct arena *arena)
{
    CLEANUP(arena_deinit) struct arena scratch = {0};
    Elf64_Sym symbol;
    if (!kernel || !cubin_find_symbol(cubin, kernel, &symbol) || !symbol.st_shndx ||
        !find_function(cubin, symbol.st_shndx, offset, instruction, arena))
        return false;
    find_lines(cubin, relocate_lines(cubin, symbol.st_shndx, &scratch), KERNEL_BASE + offset,
               instruction, arena);
    return true;
}
