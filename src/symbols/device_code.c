#include "symbols/device_code.h"

#include "symbols/device_lines.h"
#include "symbols/elf_bytes.h"

#include <string.h>

static struct elf_section section_named(const struct elf_bytes *file, const char *name)
{
    for (size_t i = 0; i < file->section_count; i++) {
        struct elf_section section = elf_bytes_section(file, i);
        if (strcmp(section.name, name) == 0)
            return section;
    }
    return (struct elf_section){.name = ""};
}

static const char *symbol_name(const struct elf_bytes *file, const struct elf_section *symbols,
                               const Elf64_Sym *symbol)
{
    const char *name = elf_strptr(file->elf, symbols->header.sh_link, symbol->st_name);
    return name ? name : "";
}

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

const char *device_code_variable(trace_bytes image, struct arena *arena)
{
    CLEANUP(elf_bytes_close) struct elf_bytes file = elf_bytes_open(image);
    struct elf_section symbols = section_named(&file, ".symtab");
    Elf64_Sym symbol;
    for (size_t i = 0; elf_section_row(&symbols, i, &symbol, sizeof(symbol)); i++) {
        /* Those of one byte are empty objects, of which C++ libraries have hundreds. */
        if (symbol.st_size <= 1 || ELF64_ST_TYPE(symbol.st_info) == STT_FUNC)
            continue;
        const char *section = elf_bytes_section(&file, symbol.st_shndx).name;
        const char *name = symbol_name(&file, &symbols, &symbol);
        /* Only the host writes constant memory, and it cannot name a function's own statics. */
        bool can_change = starts_with(section, ".nv.global") ||
                          (strcmp(section, ".nv.constant3") == 0 && !starts_with(name, "_ZZ"));
        if (can_change && !is_known_constant(name))
            return arena_strdup(arena, name);
    }
    return NULL;
}

bool device_code_locate(trace_bytes image, uint64_t address, struct trace_instruction *instruction,
                        struct arena *arena)
{
    CLEANUP(elf_bytes_close) struct elf_bytes file = elf_bytes_open(image);
    struct elf_section symbols = section_named(&file, ".symtab");
    Elf64_Sym symbol, innermost = {0};
    for (size_t i = 0; elf_section_row(&symbols, i, &symbol, sizeof(symbol)); i++) {
        if (ELF64_ST_TYPE(symbol.st_info) == STT_FUNC && symbol.st_value > innermost.st_value &&
            address - symbol.st_value < symbol.st_size)
            innermost = symbol;
    }
    if (!innermost.st_size)
        return false;
    /* A function that was not inlined is named $KERNEL$FUNCTION. */
    const char *name = symbol_name(&file, &symbols, &innermost);
    instruction->function = arena_strdup(arena, *name == '$' ? strrchr(name, '$') + 1 : name);
    instruction->offset = address - innermost.st_value;
    device_lines_find(section_named(&file, ".debug_line").contents,
                      section_named(&file, ".debug_str").contents, address, instruction, arena);
    size_t count = instruction->frames.count;
    if (count && !instruction->frames.items[count - 1].function)
        instruction->frames.items[count - 1].function = instruction->function;
    return true;
}
