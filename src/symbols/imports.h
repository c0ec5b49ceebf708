/* Redirects calls: those that one library makes through its imports, or all of one function's. */
#ifndef GTRACE_SYMBOLS_IMPORTS_H
#define GTRACE_SYMBOLS_IMPORTS_H

#include <link.h>
#include <stdbool.h>
#include <stdint.h>

/* The library is a handle from dlopen(). False if it does not import the function. */
bool import_replace(void *library, const char *name, void *replacement);

/* The same for a module that dl_iterate_phdr() gave, and that stays loaded. */
bool import_replace_in(const struct dl_phdr_info *image, const char *name, void *replacement);

/* The same for a slot that elf_image_visit_imports() gave. */
bool import_write_slot(const struct dl_phdr_info *image, uintptr_t slot, void *value);

enum {
    DIVERSION_SIZE = 12
};

/* All zeros is none. */
struct diversion {
    void *function;
    uint8_t code[DIVERSION_SIZE]; /* what the jump replaced */
};

/*
 * Writes a jump over the start of an exported function, which then cannot run until it is restored.
 * No thread may be in it. Does nothing where the system forbids that.
 */
void function_divert(struct diversion *diversion, void *function, void *replacement);

/* False if the function is still diverted. */
bool function_restore(struct diversion *diversion);

#endif
