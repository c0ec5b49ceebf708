/*
 * A dump is an ELF file of tables: SMs, their blocks, their warps and their threads. A table's link
 * and info give the table and the row that it belongs to. Rows grow with the driver, so only their
 * starts are declared here.
 */
#include "capsule/core_dump.h"

#include "symbols/device_code.h"
#include "symbols/elf_bytes.h"

#include <string.h>

#define RELOCATED_IMAGE (SHT_LOUSER + 7)
#define SM_TABLE (SHT_LOUSER + 11)
#define THREAD_TABLE (SHT_LOUSER + 15)

enum {
    INSTRUCTION_SIZE = 16
};

struct dumped_sm {
    uint32_t id;
    uint32_t padding;
    uint32_t exception;
    uint32_t has_error_pc;
    uint64_t error_pc;
};

struct dumped_block {
    uint64_t grid;
    uint32_t index[3];
};

struct dumped_warp {
    uint64_t error_pc;
    uint32_t id;
    uint32_t valid_lanes;
    uint32_t active_lanes;
    uint32_t is_broken; /* with core dumps on, a trap is a breakpoint and no exception */
    uint32_t has_error_pc;
};

struct dumped_thread {
    uint64_t pc; /* of the next instruction */
    uint64_t physical_pc;
    uint32_t lane;
    uint32_t index[3];
    uint32_t exception;
};

static const char *exception_words(uint32_t exception)
{
    static const char *const words[] = {
        [0] = "a trap",
        [1] = "an illegal address",
        [2] = "a stack overflow",
        [3] = "a stack overflow",
        [4] = "an illegal instruction",
        [5] = "an address outside its shared or local memory",
        [6] = "a misaligned address",
        [7] = "an address in the wrong kind of memory",
        [8] = "a jump to an invalid address",
        [9] = "a stack overflow",
        [10] = "an illegal address",
        [11] = "a misaligned address",
        [12] = "an assert",
        [14] = "an illegal address",
        [17] = "an address outside its cluster's shared memory",
        [18] = "an access to a block of its cluster that is not running",
        [19] = "an overrun local array",
        [20] = "a bad access to tensor memory",
        [21] = "tensor memory that was never released",
        [22] = "a call that needs a newer driver",
        [23] = "a jump to a misaligned address",
        [24] = "a jump to an invalid address",
        [25] = "a misaligned register",
        [26] = "an illegal instruction",
        [27] = "an instruction with an illegal operand",
        [28] = "a register beyond those that it has",
        [29] = "an address outside its constant memory",
        [30] = "an illegal address",
        [31] = "an arrival that a barrier did not expect",
        [32] = "an uncorrectable error in its cluster's shared memory",
        [33] = "a stack overflow",
        [34] = "an access to a block of its cluster that is not running",
        [35] = "a stack overflow",
        [36] = "an error in a bulk tensor copy",
    };
    return exception < COUNT_OF(words) && words[exception] ? words[exception] : "an exception";
}

/* Gives the address of the instruction, or 0 if this warp did not fail. */
static uint64_t read_warp(const struct elf_bytes *dump, const struct elf_section *threads,
                          struct trace_instruction *instruction)
{
    struct elf_section warps = elf_bytes_section(dump, threads->header.sh_link);
    struct elf_section blocks = elf_bytes_section(dump, warps.header.sh_link);
    struct dumped_warp warp;
    struct dumped_block block;
    if (!elf_section_row(&warps, threads->header.sh_info, &warp, sizeof(warp)) ||
        !elf_section_row(&blocks, warps.header.sh_info, &block, sizeof(block)))
        return 0;
    struct dumped_thread thread, first = {0};
    uint32_t count = 0;
    for (size_t i = 0; elf_section_row(threads, i, &thread, sizeof(thread)); i++) {
        bool trapped = warp.is_broken && warp.active_lanes >> thread.lane % 32 & 1;
        if ((thread.exception || trapped) && !count++)
            first = thread;
    }
    if (!count)
        return 0;
    instruction->exception = exception_words(first.exception);
    instruction->is_trap = !first.exception;
    instruction->threads = count;
    memcpy(instruction->block, block.index, sizeof(block.index));
    memcpy(instruction->thread, first.index, sizeof(first.index));
    return warp.has_error_pc ? warp.error_pc : first.pc - INSTRUCTION_SIZE;
}

/* The SM remembers the instruction of a warp that had ended. */
static uint64_t read_sms(const struct elf_section *sms, struct trace_instruction *instruction)
{
    struct dumped_sm sm;
    for (size_t i = 0; elf_section_row(sms, i, &sm, sizeof(sm)); i++) {
        if (sm.exception && sm.has_error_pc) {
            instruction->exception = exception_words(sm.exception);
            return sm.error_pc;
        }
    }
    return 0;
}

bool core_dump_read(trace_bytes bytes, struct trace_instruction *instruction, struct arena *arena)
{
    CLEANUP(elf_bytes_close) struct elf_bytes dump = elf_bytes_open(bytes);
    uint64_t address = 0;
    for (size_t i = 0; !address && i < dump.section_count; i++) {
        struct elf_section section = elf_bytes_section(&dump, i);
        if (section.header.sh_type == THREAD_TABLE)
            address = read_warp(&dump, &section, instruction);
    }
    for (size_t i = 0; !address && i < dump.section_count; i++) {
        struct elf_section section = elf_bytes_section(&dump, i);
        if (section.header.sh_type == SM_TABLE)
            address = read_sms(&section, instruction);
    }
    for (size_t i = 0; address && i < dump.section_count; i++) {
        struct elf_section section = elf_bytes_section(&dump, i);
        if (section.header.sh_type != RELOCATED_IMAGE)
            continue;
        struct cubin image = cubin_open(section.contents.items, section.contents.count);
        if (device_code_locate(&image, address, instruction, arena))
            break;
    }
    return instruction->exception;
}
