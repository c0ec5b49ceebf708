/* Facts about a loaded module, read from its memory. It must stay loaded meanwhile. */
#ifndef GTRACE_SYMBOLS_ELF_IMAGE_H
#define GTRACE_SYMBOLS_ELF_IMAGE_H

#include <link.h>
#include <stdbool.h>
#include <stdint.h>

/* A range of addresses, without its end. All zeros is empty. */
struct span {
    uintptr_t start;
    uintptr_t end;
};

static inline bool span_holds(struct span span, uintptr_t address)
{
    return address - span.start < span.end - span.start;
}

static inline size_t span_size(struct span span)
{
    return span.end - span.start;
}

/* From the first loaded segment to the last. */
struct span elf_image_extent(const struct dl_phdr_info *image);

/* The address of the first segment of this type, or 0. */
uintptr_t elf_image_segment(const struct dl_phdr_info *image, uint32_t type);

/* The readable loaded segment around an address. */
struct span elf_image_segment_around(const struct dl_phdr_info *image, uintptr_t address);

struct span elf_image_build_id(const struct dl_phdr_info *image);

/* A symbol that the module exports. Unlike dlsym(), this waits for no library's constructor. */
struct span elf_image_symbol(const struct dl_phdr_info *image, const char *name);

/* The build id among these notes, which may be malformed. */
struct span elf_notes_build_id(struct span notes, size_t alignment);

#endif
