#include "record/calls/fatbin.h"

#include "record/stack/safe_read.h"

#include <elf.h>

#define WRAPPER_MAGIC 0x466243b1U
#define FATBIN_MAGIC 0xba55ed50U

enum {
    MACHINE_CUDA = 190, /* an older elf.h lacks EM_CUDA */
    ENTRY_PTX = 1,
    ENTRY_CUBIN = 2,
    MAX_ENTRIES = 64,
    /* From this version of a cubin's ABI, the architecture is in the second byte of its flags. */
    WIDE_FLAGS_ABI = 8,
};

struct fatbin_wrapper {
    uint32_t magic;
    uint32_t version;
    uint64_t fatbin;
};

struct fatbin_header {
    uint32_t magic;
    uint16_t version;
    uint16_t header_size;
    uint64_t entries_size;
};

struct fatbin_entry {
    uint16_t kind;
    uint16_t version;
    uint32_t header_size;
    uint64_t code_size;
    uint8_t other[12];
    uint32_t architecture;
};

static void append(struct buffer *list, bool is_ptx, uint32_t architecture)
{
    buffer_printf(list, "%s%s_%u", list->size ? ", " : "", is_ptx ? "compute" : "sm", architecture);
}

static void list_cubin(struct safe_reader *reader, uintptr_t at, struct buffer *list)
{
    Elf64_Ehdr elf;
    if (!safe_copy(reader, at, &elf, sizeof(elf)) || memcmp(elf.e_ident, ELFMAG, SELFMAG) != 0 ||
        elf.e_machine != MACHINE_CUDA)
        return;
    bool wide = elf.e_ident[EI_ABIVERSION] >= WIDE_FLAGS_ABI;
    append(list, false, (uint8_t)(wide ? elf.e_flags >> 8 : elf.e_flags));
}

static void list_entries(struct safe_reader *reader, uintptr_t at, uint64_t size,
                         struct buffer *list)
{
    uint64_t offset = 0;
    for (size_t i = 0; i < MAX_ENTRIES && offset < size; i++) {
        struct fatbin_entry entry;
        if (!safe_copy(reader, at + offset, &entry, sizeof(entry)) ||
            entry.header_size < sizeof(entry) || entry.code_size > size)
            return;
        if (entry.kind == ENTRY_PTX || entry.kind == ENTRY_CUBIN)
            append(list, entry.kind == ENTRY_PTX, entry.architecture);
        offset += entry.header_size + entry.code_size;
    }
}

void fatbin_list_architectures(const void *image, struct buffer *list)
{
    CLEANUP(safe_reader_deinit) struct safe_reader reader = {0};
    uintptr_t at = (uintptr_t)image;
    struct fatbin_wrapper wrapper;
    if (safe_copy(&reader, at, &wrapper, sizeof(wrapper)) && wrapper.magic == WRAPPER_MAGIC)
        at = wrapper.fatbin;
    struct fatbin_header header;
    if (safe_copy(&reader, at, &header, sizeof(header)) && header.magic == FATBIN_MAGIC)
        list_entries(&reader, at + header.header_size, header.entries_size, list);
    else
        list_cubin(&reader, at, list);
}
