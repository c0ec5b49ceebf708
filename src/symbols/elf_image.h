/* Facts about a loaded module, read from its memory. It must stay loaded meanwhile. */
#ifndef GTRACE_SYMBOLS_ELF_IMAGE_H
#define GTRACE_SYMBOLS_ELF_IMAGE_H

#include <link.h>
#include <stdbool.h>
#include <stdint.h>

/* A range of addresses, without its end. All zeros is empty. */
struct address_range {
    uintptr_t start;
    uintptr_t end;
};

static inline bool range_holds(struct address_range range, uintptr_t address)
{
    return address - range.start < range.end - range.start;
}

static inline size_t range_size(struct address_range range)
{
    return range.end - range.start;
}

/* From the first loaded segment to the last. */
struct address_range elf_image_extent(const struct dl_phdr_info *image);

/* The address of the first segment of this type, or 0. */
uintptr_t elf_image_segment(const struct dl_phdr_info *image, uint32_t type);

/* The readable loaded segment around an address. */
struct address_range elf_image_segment_around(const struct dl_phdr_info *image, uintptr_t address);

struct address_range elf_image_build_id(const struct dl_phdr_info *image);

/* A symbol that the module exports. Unlike dlsym(), this waits for no library's constructor. */
struct address_range elf_image_symbol(const struct dl_phdr_info *image, const char *name);

enum {
    MAX_IMPORT_SLOTS = 2 /* one for calls, and one for the function's address */
};

/* The addresses of the GOT slots through which an x86-64 module reaches a function, and how many.
 */
size_t elf_image_import_slots(const struct dl_phdr_info *image, const char *name,
                              uintptr_t slots[MAX_IMPORT_SLOTS]);

/* Visits each such slot of every symbol. */
void elf_image_visit_imports(const struct dl_phdr_info *image,
                             void (*visit)(const char *name, uintptr_t slot, void *argument),
                             void *argument);

/* What the loader made read-only after relocating it. */
struct address_range elf_image_relro(const struct dl_phdr_info *image);

/* The build id among these notes, which may be malformed. */
struct address_range elf_notes_build_id(struct address_range notes, size_t alignment);

#endif
