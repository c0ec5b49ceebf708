/* A cubin's sections, read with no library. Any bytes are safe, at any alignment. Thread-safe. */
#ifndef GTRACE_SYMBOLS_CUBIN_H
#define GTRACE_SYMBOLS_CUBIN_H

#include <elf.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct cubin_bytes {
    const char *data;
    size_t size;
};

/* All zeros if the image is no 64-bit ELF file. */
struct cubin {
    struct cubin_bytes image;
    struct cubin_bytes headers;
    struct cubin_bytes section_names;
    struct cubin_bytes symbols;
    struct cubin_bytes names;
};

struct cubin_section {
    Elf64_Shdr header;
    const char *name;            /* never NULL */
    struct cubin_bytes contents; /* empty if they lie outside the image */
};

struct cubin cubin_open(const void *image, size_t size);

/* Copies an item of a table. False if there is no such item. */
bool cubin_item(struct cubin_bytes items, size_t index, void *item, size_t size);

/* False if there is no such section. */
bool cubin_section(const struct cubin *cubin, size_t index, struct cubin_section *section);

/* The one whose name is these two joined. Its name is empty if there is none. */
struct cubin_section cubin_section_named(const struct cubin *cubin, const char *start,
                                         const char *rest);

/* Gives its name, or NULL if there is no such symbol. */
const char *cubin_symbol(const struct cubin *cubin, size_t index, Elf64_Sym *symbol);

/* 0, the null symbol, if there is none. */
size_t cubin_find_symbol(const struct cubin *cubin, const char *name, Elf64_Sym *symbol);

/* Moves on to the next relocation of a section. Start from all zeros, but for the section's index.
 */
struct cubin_relocation {
    size_t section;
    Elf64_Rela entry;
    bool has_addend; /* or else that is in the place itself */

    size_t table, row;
};

bool cubin_next_relocation(const struct cubin *cubin, struct cubin_relocation *relocation);

#endif
