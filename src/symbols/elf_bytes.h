/* An ELF file in memory, read with libelf. Any bytes are safe. */
#ifndef GTRACE_SYMBOLS_ELF_BYTES_H
#define GTRACE_SYMBOLS_ELF_BYTES_H

#include "trace/model.h"

#include <gelf.h>

struct elf_bytes {
    Elf *elf; /* NULL if they are no ELF file, which then has no sections */
    trace_bytes bytes;
    size_t section_count;
};

struct elf_section {
    GElf_Shdr header;
    const char *name;     /* never NULL */
    trace_bytes contents; /* empty if they lie outside the file */
};

struct elf_bytes elf_bytes_open(trace_bytes bytes);
void elf_bytes_close(struct elf_bytes *file);

/* All zeros if there is no such section. */
struct elf_section elf_bytes_section(const struct elf_bytes *file, size_t index);

/* Copies the start of a table's row. False if there is no such row, or rows are too short. */
bool elf_section_row(const struct elf_section *table, size_t row, void *out, size_t size);

#endif
