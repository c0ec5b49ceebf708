/*
 * The driver does not say where it loaded a kernel. But it copies a kernel's section whole,
 * changing only the instructions that have a relocation. So each place in the kernel that has the
 * faulting instruction's bytes is tried as that instruction, and all the rest must then agree.
 */
#include "kmd/instruction.h"

#include "kmd/kmd.h"

#include <string.h>

enum {
    INSTRUCTION_SIZE = 16,
    SECTION_ALIGNMENT = 128,
};

static bool agrees(const char *code, const char *loaded, const bool *is_relocated, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (!is_relocated[i] && memcmp(code + i * INSTRUCTION_SIZE, loaded + i * INSTRUCTION_SIZE,
                                       INSTRUCTION_SIZE) != 0)
            return false;
    }
    return true;
}

enum gtrace_match instruction_find(const struct cubin *cubin, const char *kernel, uint64_t pc,
                                   uint64_t *offset)
{
    Elf64_Sym symbol;
    struct cubin_section text;
    char faulting[INSTRUCTION_SIZE];
    if (!kernel || !cubin_find_symbol(cubin, kernel, &symbol) ||
        !cubin_section(cubin, symbol.st_shndx, &text) || !text.contents.size ||
        pc % INSTRUCTION_SIZE || !kmd_read(pc, faulting, sizeof(faulting)))
        return GTRACE_MATCH_UNKNOWN;
    CLEANUP(arena_deinit) struct arena arena = {0};
    size_t count = text.contents.size / INSTRUCTION_SIZE;
    bool *is_relocated = arena_alloc(&arena, count, sizeof(*is_relocated));
    char *loaded = arena_alloc(&arena, count, INSTRUCTION_SIZE);
    if (arena.failed)
        return GTRACE_MATCH_UNKNOWN;
    for (struct cubin_relocation relocation = {.section = symbol.st_shndx};
         cubin_next_relocation(cubin, &relocation);) {
        if (relocation.entry.r_offset / INSTRUCTION_SIZE < count)
            is_relocated[relocation.entry.r_offset / INSTRUCTION_SIZE] = true;
    }
    const char *code = text.contents.data;
    for (size_t at = pc % SECTION_ALIGNMENT; at < count * INSTRUCTION_SIZE;
         at += SECTION_ALIGNMENT) {
        if (agrees(code + at, faulting, &is_relocated[at / INSTRUCTION_SIZE], 1) &&
            kmd_read(pc - at, loaded, count * INSTRUCTION_SIZE) &&
            agrees(code, loaded, is_relocated, count)) {
            *offset = at;
            return GTRACE_MATCH_SAME;
        }
    }
    return GTRACE_MATCH_OTHER;
}
