/* A module's file on this machine, with its separate debug file. Never uses the network. */
#ifndef GTRACE_SYMBOLS_ELF_FILE_H
#define GTRACE_SYMBOLS_ELF_FILE_H

#include "trace/model.h"

#include <elfutils/libdw.h>

/* All zeros is a module that was not found, which answers every question with NULL. */
struct elf_file {
    Elf *elf;
    Elf *debug_elf;
    Dwarf *dwarf;
    struct function_table *functions;
};

/*
 * Opens only files with the module's build id. A module without one is accepted if its file has
 * none either and has not changed since traced_unix_ns.
 */
void elf_file_init(struct elf_file *file, const struct trace_module *module,
                   uint64_t traced_unix_ns, struct arena *arena);
void elf_file_deinit(struct elf_file *file);

/* The symbol of the function that holds the address, or NULL. It lasts as long as the file. */
const char *elf_file_function(const struct elf_file *file, uint64_t address);

#endif
